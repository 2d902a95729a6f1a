// Shows a recording's commands, keyframes and first divergence, a plot, and the changes of a cell.

import { makeLink, navigate } from './address.js';
import { StepAxis } from './charts.js';
import { h, makeDiv, makeForm, makeMuted, makeNotice, makeSection, makeSelect, makeTable, setChildren } from './dom.js';
import { findNearestStep } from './frame.js';
import { callApi, formatCopyName, makeDownloadButton, makePlaceholder } from './server.js';
import { formatCount, formatNumber } from './format.js';

/** @import { Address, Query } from './address.js' */
/** @import { Responses, StepInfo, Timeline } from './responses.js' */
/** @import { ViewContext } from './app.js' */

/** @type {Map<string, unknown>} */
const responseCache = new Map();

/**
 * Caches responses that require a replay and do not depend on the current step.
 * @template {'verify' | 'plot'} Name
 * @param {Name} name
 * @param {Query} query
 * @param {AbortSignal} signal
 */
async function callApiCached(name, query, signal) {
  const key = JSON.stringify([name, query]);
  if (!responseCache.has(key)) responseCache.set(key, await callApi(name, query, signal));
  return /** @type {Responses[Name]} */ (responseCache.get(key));
}

/** @type {(context: ViewContext, stepInfo: StepInfo) => import('./dom.js').Child[]} */
const makeStepCells = ({ address }, { step, date }) => [makeLink(address.withQuery({ step }), formatNumber(step)), makeMuted(date)];

/** @param {ViewContext} context */
function makePlotForm({ address, state }) {
  const tables = state.tables.filter(({ group, columns }) => group !== 'Bookkeeping' && columns.some((item) => item.editable));
  const table = makeSelect('Plot table', tables.map(({ name }) => [name, name]), address.get('table'));
  const column = makeSelect('Plot column', [], undefined);
  table.onchange = () => setChildren(column, ...(tables[table.selectedIndex]?.columns ?? []).filter((item) => item.editable)
    .map(({ name }) => h('option', { selected: name === address.get('column') }, name)));
  table.dispatchEvent(new Event('change'));
  const row = h('input', { id: 'plot-row', ariaLabel: 'Plot row', placeholder: 'row or id, or the total', value: address.get('row') ?? '' });
  return makeForm(() => navigate(address.withQuery({ table: table.value, column: column.value, row: row.value.trim() || null })),
    table, column, row, h('button', {}, 'Plot'));
}

/** @type {(context: ViewContext, axis: StepAxis, cell: Query) => Promise<HTMLElement>} */
async function loadPlot({ signal }, axis, cell) {
  const { points, failure } = await callApiCached('plot', cell, signal);
  return makeDiv('stack', axis.drawPlot(points), failure && makeNotice('warning', failure));
}

/** @type {(context: ViewContext, cell: Query) => Promise<HTMLElement>} */
async function loadChanges(context, cell) {
  const { changes: found, more, failure } = await callApi('trace', { ...cell, step: context.state.step }, context.signal);
  return makeDiv('stack',
    found.length ? makeTable(['>Step', '', '>From', '>To', 'By'], found.map((change) =>
      [...makeStepCells(context, change), change.before ?? makeMuted('no row'), change.after ?? makeMuted('no row'), change.by]))
      : !failure && makeMuted('The cell does not change from this step on.'),
    more && makeMuted('More follow. Go to a later step to see them.'), failure && makeNotice('warning', failure));
}

/** @param {[string, unknown]} field A command field. Values over 200 characters are truncated. */
function formatField([name, value]) {
  const text = Array.isArray(value) ? `[${value.map(String).join(', ')}]` : String(value);
  return `${name} ${text.length > 200 ? `${text.slice(0, 200)}…` : text}`;
}

/** @param {ViewContext} context */
async function loadCommands(context) {
  const { address, signal, state } = context;
  const { commands: found, next } = await callApi('commands', { file: address.state.file, segment: address.state.segment, from: state.step }, signal);
  if (found.length === 0) return makeMuted('No commands from this step on.');
  return makeDiv('stack', makeTable(['>Step', '', '>Player', 'Command', ''], found.map(({ line, ...stepInfo }) => [
    ...makeStepCells(context, stepInfo), String(line.player),
    h('span', {}, line.command, makeMuted(` ${Object.entries(line.fields).map(formatField).join(', ')}`)),
    line.outcome !== 'accepted' && h('span', { className: 'badge warning' }, line.outcome ?? 'unfinished')])),
  next !== null && makeLink(address.withQuery({ step: next }), `More, from step ${formatNumber(next)}`));
}

/** @type {(address: Address, timeline: Timeline) => number} */
const getSegmentNumber = (address, { segments }) => Number(address.state.segment ?? segments.length);

/** @type {(address: Address, timeline: Timeline) => HTMLElement} */
function listSegments(address, timeline) {
  return makeDiv('bar', ...timeline.segments.map(({ first, last }, index) => {
    const label = `Segment ${index + 1}: steps ${formatNumber(first.step)} to ${formatNumber(last.step)}`;
    return index + 1 === getSegmentNumber(address, timeline) ? h('b', {}, label) : makeLink(address.withQuery({ segment: index + 1, step: null }), label);
  }));
}

/** @type {(context: ViewContext, axis: StepAxis, strip: SVGElement) => Promise<HTMLElement>} */
async function loadVerification({ address, signal }, axis, strip) {
  const { segment, step, failure } = await callApiCached('verify', { file: address.state.file }, signal);
  if (!failure) return h('span', { className: 'badge good' }, 'It replays as it was recorded');
  if (segment !== getSegmentNumber(address, axis.timeline)) {
    return makeNotice('bad', failure, makeLink(address.withQuery({ segment, step: null }), `Go to segment ${segment}, where that happens`));
  }
  strip.append(axis.drawMarkers('divergence', [step]));
  const before = findNearestStep(axis.timeline, step - 1);
  return makeNotice('bad', failure, makeLink(address.withQuery({ step: before }), `Go to step ${formatNumber(before)}, just before`));
}

/** @type {import('./app.js').View} */
export function showTimeline(context) {
  const { address, file, timeline, state } = context;
  if (!timeline) return [h('h1', {}, 'A save has no timeline')];
  const axis = new StepAxis(timeline, state.step, (step) => navigate(address.withQuery({ step: findNearestStep(timeline, step) })));
  const strip = axis.drawActivity();
  const errorArea = makeDiv('');
  const cell = { file: file.file, segment: address.state.segment, table: address.get('table'), column: address.get('column'), row: address.get('row') };
  const subject = `${cell.table}.${cell.column}`;
  const isReplayable = !timeline.unplayable;

  // The server runs one replay at a time, so the full verification is requested last.
  const traced = cell.row && (isReplayable || timeline.history) ? loadChanges(context, cell) : undefined;
  const plotted = cell.column ? Promise.allSettled([traced]).then(() => loadPlot(context, axis, cell)) : undefined;
  const checked = isReplayable && Promise.allSettled([plotted]).then(() => loadVerification(context, axis, strip.svg));
  const summary = [formatCount(timeline.last.step - timeline.first.step, 'step'), formatCount(timeline.commands, 'command'),
    formatCount(timeline.keyframes.length, 'keyframe')];
  return [
    makeDiv('bar', h('h1', { className: 'gap' }, 'Timeline', makeMuted(summary.join(' · '))),
      makeDownloadButton('Download this step as a save',
        { route: 'save', query: address.state, name: formatCopyName(file.name, `step-${state.step}`) }, errorArea)),
    errorArea, timeline.segments.length > 1 && listSegments(address, timeline), strip.element, checked && makePlaceholder(checked),
    timeline.ending && makeNotice('warning', timeline.ending),
    timeline.unplayable && timeline.history?.missing !== '' && makeNotice('warning', timeline.unplayable, h('p', {}, timeline.history
      ? `Until then, steps are shown from the recorded changes, which are missing ${timeline.history.missing}.`
      : 'Until then, only its keyframes can be shown.')),
    h('section', {},
      makeDiv('bar', h('h2', { className: 'gap' }, !plotted ? 'Plot' : cell.row ? `${subject} of ${cell.row}` : `Total of ${subject}`), makePlotForm(context)),
      plotted && makePlaceholder(plotted)),
    makeDiv('columns', traced && makeSection('What changes it from here', makePlaceholder(traced)), makeSection('Commands from here', makePlaceholder(loadCommands(context)))),
  ];
}
