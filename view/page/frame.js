// The layout shared by all views: the top bar, the list of tables, and a recording's step bar.

import { getAddress, makeLink, navigate } from './address.js';
import { loadEdits } from './cells.js';
import { getElement, h, makeButton, makeForm, makeMuted, setChildren } from './dom.js';
import { formatCount, formatNumber, formatStep } from './format.js';

/** @import { Address } from './address.js' */
/** @import { State, Timeline } from './responses.js' */
/** @import { ViewContext } from './app.js' */

/**
 * Returns the displayable step nearest to `step`. Without the game, that is the nearest keyframe,
 * in `direction` if it is nonzero.
 * @param {Timeline} timeline
 * @param {number} step
 */
export function findNearestStep({ first, last, keyframes, unplayable, history }, step, direction = 0) {
  if (!unplayable || history) return Math.max(first.step, Math.min(last.step, Math.round(step)));
  const ahead = keyframes.filter((keyframe) => (keyframe - step) * direction >= 0);
  return (ahead.length ? ahead : keyframes)
    .reduce((best, keyframe) => (Math.abs(keyframe - step) < Math.abs(best - step) ? keyframe : best));
}

/** @type {(address: Address, timeline: Timeline, state?: State) => HTMLElement[]} */
function makeStepBar(address, timeline, state) {
  const step = Number(address.state.step ?? timeline.first.step);
  const moveToStep = (/** @type {number} */ targetStep, direction = 0) =>
    navigate(getAddress().withQuery({ step: findNearestStep(timeline, targetStep, direction) }));
  const range = { min: String(timeline.first.step), max: String(timeline.last.step) };
  const number = h('input', { type: 'number', id: 'step', ariaLabel: 'Step', ...range, value: String(step) });
  const slider = h('input', { type: 'range', id: 'slider', ariaLabel: 'Timeline', ...range, value: String(step) });
  slider.oninput = () => (number.value = slider.value);
  slider.onchange = () => moveToStep(slider.valueAsNumber, Math.sign(slider.valueAsNumber - step));
  const makeArrow = (/** @type {string} */ label, /** @type {string} */ id, /** @type {number} */ delta) =>
    Object.assign(makeButton(label, () => moveToStep(step + delta, delta)), { id, ariaLabel: `Step ${id}` });
  return [makeArrow('‹', 'back', -1), makeArrow('›', 'forward', 1), slider,
    makeForm(() => moveToStep(Number(number.value)), makeMuted('step'), number), h('span', {}, state?.date)];
}

/** @type {(address: Address, timeline: Timeline | undefined, state: State) => HTMLElement[]} */
function makeSideBar(address, timeline, state) {
  /** @type {(view: string, label: string, table?: string, note?: string) => HTMLElement} */
  const makeItem = (view, label, table, note) => {
    const current = table ? ['table', 'entity'].includes(address.view) && address.get('table') === table : address.view === view;
    return h('a', { href: address.toView(view, { table }), ariaCurrent: current ? 'page' : null, title: label },
      h('span', {}, label), makeMuted(note));
  };
  const ordered = state.tables.toSorted((a, b) => Number(a.group === 'Bookkeeping') - Number(b.group === 'Bookkeeping'));
  const groups = [...Map.groupBy(ordered, (table) => table.group)].map(([group, tables]) => {
    const open = group !== 'Bookkeeping' || tables.some(({ name }) => name === address.get('table'));
    return h('details', { open }, h('summary', {}, group),
      ...tables.map(({ name, rows }) => makeItem('table', name, name, formatNumber(rows))));
  });
  return [makeItem('overview', 'Overview'), ...timeline ? [makeItem('timeline', 'Timeline')] : [],
    makeItem('compare', 'Compare'), ...groups];
}

/** @param {Partial<ViewContext> & Pick<ViewContext, 'address'>} context */
export function drawFrame({ address, file, timeline, state }) {
  const search = h('input', {
    type: 'search', id: 'search', ariaLabel: 'Search', placeholder: 'Search for a name  ( / )',
    value: address.get('text') ?? '',
  });
  const edits = loadEdits(address).length;
  setChildren(getElement('top'), h('b', {}, 'MKA'), makeLink('#files', 'Files'),
    file && makeMuted('/'), file && makeLink(address.toView('overview'), file.name), state && makeMuted(formatStep(state)),
    h('span', { className: 'gap' }),
    edits > 0 && h('a', { href: address.toView('changes'), className: 'badge warning' }, formatCount(edits, 'change')),
    state && makeForm(() => navigate(address.toView('search', { text: search.value })), search));
  setChildren(getElement('steps'), ...timeline ? makeStepBar(address, timeline, state) : []);
  const sideBar = getElement('side');
  const { scrollTop } = sideBar;
  setChildren(sideBar, ...state ? makeSideBar(address, timeline, state) : []);
  sideBar.scrollTop = scrollTop;
}
