// The charts of a recording. All share one horizontal axis of steps.

import { h, makeDiv, makeMuted, setChildren } from './dom.js';
import { formatNumber, formatStep } from './format.js';

/** @import { Point, Timeline } from './responses.js' */

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Element[]) => SVGElement} */
function makeSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** Draws in a 1000 by 100 viewBox, which the style sheet scales. */
export class StepAxis {
  /**
   * @param {Timeline} timeline
   * @param {number} currentStep
   * @param {(step: number) => void} onSelect
   */
  constructor(timeline, currentStep, onSelect) {
    this.timeline = timeline;
    this.currentStep = currentStep;
    this.onSelect = onSelect;
    this.steps = Math.max(1, timeline.last.step - timeline.first.step);
  }

  /** @param {number} step */
  toX(step) { return (step - this.timeline.first.step) / this.steps * 1000; }

  /** @type {(kind: string, steps: number[], top?: number) => SVGElement} */
  drawMarkers = (kind, steps, top = 0) =>
    makeSvgElement('path', { class: kind, d: steps.map((step) => `M${this.toX(step)} ${top}V100`).join('') });

  /**
   * @param {string} label
   * @param {(step: number) => void} onHover
   * @param {SVGElement[]} shapes
   */
  #makeCanvas(label, onHover, ...shapes) {
    const svg = makeSvgElement('svg', { viewBox: '0 0 1000 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': label },
      ...shapes, this.drawMarkers('now', [this.currentStep]));
    const getStepAt = (/** @type {MouseEvent} */ event) => {
      const { left, width } = svg.getBoundingClientRect();
      return this.timeline.first.step + Math.round((event.clientX - left) / width * this.steps);
    };
    svg.addEventListener('click', (event) => this.onSelect(getStepAt(event)));
    svg.addEventListener('mousemove', (event) => onHover(getStepAt(event)));
    return svg;
  }

  /** @param {HTMLElement} middle */
  #makeAxisLabels(middle) {
    return makeDiv('ends', makeMuted(formatStep(this.timeline.first)), middle, makeMuted(formatStep(this.timeline.last)));
  }

  /** Draws the command counts as bars, above the keyframe markers. */
  drawActivity() {
    const { activity, keyframes } = this.timeline;
    const [maxCount, width] = [Math.max(1, ...activity), 1000 / activity.length];
    const bars = activity.map((commands, index) =>
      `M${(index + 0.15) * width} 74v${-66 * commands / maxCount}h${width * 0.7}V74z`);
    const readout = h('span');
    const legend = makeDiv('', h('span', { className: 'key' }, 'commands'), h('span', { className: 'key good' }, 'keyframes'), readout);
    const svg = this.#makeCanvas('Commands and keyframes', (step) => setChildren(readout, ` step ${formatNumber(step)}`),
      makeSvgElement('path', { class: 'bars', d: bars.join('') }), this.drawMarkers('keyframes', keyframes, 80));
    return { svg, element: makeDiv('chart strip', svg, this.#makeAxisLabels(legend)) };
  }

  /** @param {Point[]} points */
  drawPlot(points) {
    const drawn = points.filter(({ number }) => number !== null)
      .sort((a, b) => Number(a.number) - Number(b.number));
    const [lowest, highest] = [drawn[0], drawn.at(-1)];
    if (!lowest || !highest) return makeMuted('No step has a numeric value to plot.');
    const [low, high] = [Number(lowest.number), Number(highest.number)];
    const drawnPoints = new Set(drawn);
    const line = points.map((point, index) => {
      if (!drawnPoints.has(point)) return '';
      const y = high === low ? 50 : 94 - 88 * (Number(point.number) - low) / (high - low);
      const before = points[index - 1];
      return `${before && drawnPoints.has(before) ? 'L' : 'M'}${this.toX(point.step)} ${y}h0`;
    });
    const readout = makeDiv('readout');
    const showValue = (/** @type {number} */ step) => {
      const point = points.findLast((item) => item.step <= step);
      setChildren(readout, point && `${point.value ?? 'no row'} at ${formatStep(point)}`);
    };
    showValue(this.currentStep);
    const svg = this.#makeCanvas('Plot', showValue,
      makeSvgElement('path', { class: 'rules', d: 'M0 6H1000M0 50H1000M0 94H1000' }),
      makeSvgElement('path', { class: 'line', d: line.join('') }));
    return makeDiv('chart plot', makeDiv('scale', makeMuted(highest.value), makeMuted(lowest.value)), svg, this.#makeAxisLabels(readout));
  }
}
