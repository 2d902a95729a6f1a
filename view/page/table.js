// Shows one table, with sorting, filters and a column's histogram.

import { getAddress, makeLink, navigate } from './address.js';
import { Cells, getCellText, isLink } from './cells.js';
import { h, makeDiv, makeFieldList, makeForm, makeMuted, makeSelect, setChildren } from './dom.js';
import { Grid, rowsPerPage } from './grid.js';
import { callApi, makeErrorNotice, makePlaceholder } from './server.js';
import { formatCount, formatNumber } from './format.js';

/** @import { Address, Query } from './address.js' */
/** @import { Column, Row, State, Table } from './responses.js' */
/** @import { ViewContext } from './app.js' */

/** @type {(state: State, name: string | undefined) => Table} */
export function getTableByName(state, name) {
  const table = state.tables.find((item) => item.name === name);
  if (!table) throw new Error(`There is no table '${name}'`);
  return table;
}

/** @type {(address: Address, changes: Query) => string} */
const withQueryFromTop = (address, changes) => address.withQuery({ ...changes, first: null, cursor: null });

/** @type {(address: Address, table: Table) => HTMLElement[]} */
function makeFilterBar(address, table) {
  const filters = address.query.getAll('filter');
  const column = makeSelect('Filter column', table.columns.map(({ name }) => [name, name]), address.get('histogram'));
  const test = makeSelect('Filter test',
    [['=', 'is'], ['!=', 'is not'], ['<', '<'], ['<=', '≤'], ['>', '>'], ['>=', '≥'], ['~', 'contains']], '=');
  const value = h('input', { id: 'filter', ariaLabel: 'Filter value', placeholder: 'value' });
  const addFilter = () => navigate(withQueryFromTop(address, { filter: [...filters, `${column.value} ${test.value} ${value.value}`] }));
  return [makeForm(addFilter, column, test, value, h('button', {}, 'Filter')),
    ...filters.map((filter) => h('a', {
      className: 'badge', title: 'Remove this filter',
      href: withQueryFromTop(address, { filter: filters.filter((other) => other !== filter) }),
    }, `${filter}  ×`))];
}

/** @type {(address: Address, column: Column) => HTMLElement} */
function makeColumnHeader(address, { name, type, target, numeric }) {
  const sorted = address.get('sort') === name;
  const descending = sorted && address.query.has('descending');
  const next = { sort: descending ? null : name, descending: sorted && !descending ? 1 : null };
  return h('th', {
    className: numeric ? 'number' : '', title: `${name}: ${type}${target && ` in ${target}`}`,
    ariaSort: sorted ? descending ? 'descending' : 'ascending' : null,
  },
  h('a', { href: withQueryFromTop(address, next), id: `sort-${name}` }, name),
  h('a', {
    href: address.withQuery({ histogram: name }), id: `histogram-${name}`, className: 'histogram-link',
    ariaLabel: `Histogram of ${name}`, title: 'Histogram',
  }));
}

/** @type {(context: ViewContext, query: Query, column: string) => Promise<HTMLElement>} */
async function loadHistogram({ address, signal, timeline }, query, column) {
  const { bins, others, facts: summary } = await callApi('histogram', { ...query, column }, signal);
  const maxCount = Math.max(1, ...bins.map((bin) => bin.count));
  const filters = address.query.getAll('filter');
  const bars = bins.map((bin) => {
    const bar = h('i');
    bar.style.width = `${bin.count / maxCount * 100}%`;
    return h('a', { ...bin.count > 0 && { href: withQueryFromTop(address, { filter: [...new Set([...filters, ...bin.filters])] }) }, title: bin.label },
      bar, h('span', {}, bin.label), makeMuted(formatNumber(bin.count)));
  });
  const total = summary.some(([name]) => name === 'total');
  return makeDiv('stack', makeFieldList(summary), makeDiv('bins', ...bars), others > 0 && makeMuted(`and ${formatCount(others, 'other row')}`),
    timeline && total && makeLink(address.toView('timeline', { table: query.table, column }), 'Plot the total over time'));
}

/** @type {(rows: Row[], column: Column, index: number) => number} */
function computeColumnWidth(rows, column, index) {
  const lengths = rows.map(({ cells }) => cells[index] ?? '')
    .map((cell) => getCellText(cell).length + 1 + (isLink(cell) ? cell.name.length : 0));
  return 18 + 7.6 * Math.min(44, Math.max(column.name.length + 4, 8, ...lengths));
}

/** @type {import('./app.js').View} */
export async function showTable(context) {
  const { address, signal, state } = context;
  const table = getTableByName(state, address.get('table'));
  const query = { ...address.state, table: table.name, filter: address.query.getAll('filter'), sort: address.get('sort'), descending: address.get('descending') };
  const loadRows = (/** @type {number} */ first) => callApi('rows', { ...query, first, count: rowsPerPage }, signal);
  const first = Math.max(0, Math.floor(Number(address.get('first')) || 0));
  const title = h('h1', {}, table.name);
  const bar = makeDiv('bar', title, ...makeFilterBar(address, table));
  let page;
  try {
    page = await loadRows(first - first % rowsPerPage);
  } catch (error) {
    return [bar, makeErrorNotice(error)];
  }

  const cells = new Cells(address, table);
  const errorArea = makeDiv('');
  const [row = first, column = 0] = address.get('cursor')?.split(',').map((part) => Number(part) || 0) ?? [];
  let timer = 0;
  const grid = new Grid({
    total: page.total,
    columns: [{ heading: h('th', { className: 'number' }, 'row'), width: 28 + 8 * Math.max(3, String(table.rows).length, Math.min(table.longest_name, 30)), className: 'number row' },
      ...table.columns.map((item, index) =>
        ({ heading: makeColumnHeader(address, item), width: computeColumnWidth(page.rows, item, index), className: item.numeric ? 'number' : '' }))],
    load: async (start) => (await loadRows(start)).rows,
    renderCell: (rowData, index) => {
      const item = table.columns[index - 1];
      return item ? cells.renderCell(rowData, item) : makeLink(address.toView('entity', { table: table.name, row: rowData.key }),
        table.longest_name ? rowData.key : String(rowData.row));
    },
    edit: (rowData, index) => {
      const item = table.columns[index - 1];
      if (item) cells.edit(rowData, item);
    },
    // Browsers limit how often the address may change, so the update is debounced.
    onMove: (top, cursor) => {
      clearTimeout(timer);
      timer = setTimeout(() => signal.aborted ||
        history.replaceState(null, '', getAddress().withQuery({ first: top || null, cursor: `${cursor.row},${cursor.column}` })), 120);
    },
    onError: (error) => setChildren(errorArea, makeErrorNotice(error)),
  }, first, { row, column });
  grid.addPage(first - first % rowsPerPage, page.rows);

  title.append(makeMuted(`${page.total === table.rows ? '' : `${formatNumber(page.total)} of `}${formatCount(table.rows, 'row')}`));
  const line = h('input', { type: 'number', min: '0', id: 'line', ariaLabel: 'Go to row', placeholder: 'Go to row' });
  bar.append(h('span', { className: 'gap' }), makeForm(() => {
    grid.scrollTo(Number(line.value));
    grid.moveCursor(Number(line.value));
    grid.element.focus();
  }, line));
  const charted = address.get('histogram');
  return [bar, errorArea, makeDiv('split', grid.element, charted && h('aside', {},
    makeDiv('bar', h('h2', { className: 'gap' }, charted), h('a', { href: address.withQuery({ histogram: null }), ariaLabel: 'Close the histogram' }, '×')),
    makePlaceholder(loadHistogram(context, query, charted)))),
  h('footer', {}, 'Arrows move · Enter opens · F2 or a double click changes a cell')];
}
