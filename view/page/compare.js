// Compares two states: the difference count of each column, and the differing cells.

import { makeLink, navigate } from './address.js';
import { h, makeDiv, makeForm, makeMuted, makeNotice, makeSection, makeSelect, makeTable } from './dom.js';
import { callApi, makeErrorNotice } from './server.js';
import { formatCount, formatNumber, formatStep } from './format.js';

/** @import { Address } from './address.js' */
/** @import { Responses, TableDifference } from './responses.js' */
/** @import { ViewContext } from './app.js' */

const cellsPerPage = 200;

/** @param {ViewContext} context */
function makeComparisonForm({ address, files, file }) {
  const chosen = address.get('other') ?? (files.find((item) => item !== file) ?? file).file;
  const other = makeSelect('Compare with', files.map((item) => [item.file, item.name]), chosen);
  const step = h('input', { type: 'number', min: '0', ariaLabel: 'Its step', placeholder: 'at step', value: address.get('other_step') ?? '' });
  const segment = h('input', { type: 'number', min: '1', ariaLabel: 'Its segment', placeholder: 'last segment', value: address.get('other_segment') ?? '' });
  other.onchange = () => (segment.hidden = step.hidden = !files[other.selectedIndex]?.recording);
  other.dispatchEvent(new Event('change'));
  return makeForm(() => navigate(address.toView('compare', { other: other.value, other_step: step.hidden ? null : step.value || null,
    other_segment: segment.hidden ? null : segment.value || null })),
    `${file.name} with`, other, segment, step, h('button', {}, 'Compare'));
}

/** @type {(address: Address, table: TableDifference) => import('./dom.js').Child[][]} */
function makeSummaryRows(address, { table: name, only_in_a: onlyA, only_in_b: onlyB, moved, reordered, columns }) {
  /** @type {(column: string | null, label: string) => HTMLElement} */
  const makeDetailLink = (column, label) => h('a', {
    href: address.withQuery({ table: name, column, first: null }),
    ariaCurrent: address.get('table') === name && address.query.get('column') === column ? 'true' : null,
  }, label);
  const unmatched = [onlyA && `${formatCount(onlyA, 'row')} only in the first`, onlyB && `${formatCount(onlyB, 'row')} only in the second`];
  return [
    ...onlyA + onlyB > 0 ? [[makeDetailLink(null, name), unmatched.filter(Boolean).join(', ')]] : [],
    ...moved > 0 ? [[name, `${formatCount(moved, 'row')} moved; only the order differs`]] : [],
    ...reordered > 0 ? [[name, `${formatCount(reordered, 'row')} in another order`]] : [],
    ...columns.map(({ column, cells: cellCount }) => [makeDetailLink(column, `${name}.${column}`), formatCount(cellCount, 'cell')]),
  ];
}

/** @type {(address: Address, response: Responses['compare'], first: number) => HTMLElement | undefined} */
function makeDetailSection(address, { tables, details }, first) {
  const table = tables.find((item) => item.table === address.get('table'));
  if (!table) return undefined;
  const column = table.columns.find((item) => item.column === address.get('column'));
  const total = column?.cells ?? table.only_in_a + table.only_in_b;
  const other = { file: address.get('other'), segment: address.get('other_segment'), step: address.get('other_step') };
  /** @type {(state: object, row: number | null, text?: string) => HTMLElement} */
  const makeValueLink = (state, row, text) => (row === null ? makeMuted('no such row')
    : makeLink(address.toView('entity', { ...state, table: table.table, row }), column ? text || '(empty)' : `row ${row}`));
  return makeSection(column ? `${table.table}.${column.column}` : `Rows of ${table.table}`,
    makeTable(['Row', 'First', 'Second'], details.map((item) =>
      [item.label ? h('span', {}, h('bdi', {}, item.label), makeMuted(` ${item.key}`)) : item.key,
        makeValueLink({}, item.row_a, item.a), makeValueLink(other, item.row_b, item.b)])),
    makeDiv('bar', makeMuted(`${formatNumber(first + 1)} to ${formatNumber(first + details.length)} of ${formatNumber(total)}`),
      first > 0 && makeLink(address.withQuery({ first: Math.max(0, first - cellsPerPage) }), 'Previous'),
      first + cellsPerPage < total && makeLink(address.withQuery({ first: first + cellsPerPage }), 'Next')));
}

/** @type {import('./app.js').View} */
export async function showComparison(context) {
  const { address, signal } = context;
  const top = makeDiv('bar', h('h1', {}, 'Compare'), makeComparisonForm(context));
  if (!address.get('other')) return [top];
  const first = Number(address.get('first')) || 0;
  try {
    const response = await callApi('compare', { ...Object.fromEntries(address.query), first, count: cellsPerPage }, signal);
    const isIdentical = response.tables.length + response.notes.length === 0;
    return [top, makeMuted(`The first is at ${formatStep(response.a)}, and the second at ${formatStep(response.b)}.`),
      isIdentical && makeNotice('good', { cause: 'The states are identical', next_step: '' }),
      ...response.notes.map((cause) => makeNotice('warning', { cause, next_step: '' })),
      response.tables.length > 0 && makeDiv('columns',
        makeSection('What differs', makeTable(['Where', '>How much'], response.tables.flatMap((table) => makeSummaryRows(address, table)))),
        makeDetailSection(address, response, first))];
  } catch (error) {
    return [top, makeErrorNotice(error)];
  }
}
