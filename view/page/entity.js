// Shows one row, the rows that it owns, and the references to it.

import { makeLink } from './address.js';
import { Cells, makeEntityLink } from './cells.js';
import { h, makeButton, makeDiv, makeMuted, makeNotice, makeSection, makeTable } from './dom.js';
import { callApi } from './server.js';
import { getTableByName } from './table.js';
import { formatCount, formatNumber } from './format.js';

/** @import { Column, Entity, Row } from './responses.js' */
/** @import { ViewContext } from './app.js' */

/** @type {(context: ViewContext, cells: Cells, row: Row, column: Column) => HTMLElement} */
const makeActions = ({ address, timeline }, cells, row, column) => h('span', { className: 'actions' },
  column.editable && Object.assign(makeButton('Change', () => cells.edit(row, column), 'quiet'),
    { ariaLabel: `Change ${column.name}`, id: `change-${cells.table.name}-${column.name}-${row.row}` }),
  column.editable && timeline && h('a', {
    href: address.toView('timeline', { table: cells.table.name, column: column.name, row: row.key }),
    ariaLabel: `History of ${column.name}`,
  }, 'History'));

/** @type {(context: ViewContext, related: Entity['related'][number]) => HTMLElement} */
function makeRelatedRows(context, { table: name, total, filter, rows }) {
  const table = getTableByName(context.state, name);
  const cells = new Cells(context.address, table);
  return makeDiv('stack',
    h('h3', {}, makeLink(context.address.toView('table', { table: name, filter }), name),
      total > rows.length && makeMuted(` the first ${rows.length} of ${formatNumber(total)}`)),
    makeTable(table.columns.map((column) => column.name), rows.map((row) => table.columns.map((column) =>
      h('span', {}, cells.renderCell(row, column), makeActions(context, cells, row, column))))));
}

/** @type {import('./app.js').View} */
export async function showEntity(context) {
  const { address, signal, state } = context;
  const entity = await callApi('entity', { ...address.state, table: address.get('table'), row: address.get('row') }, signal);
  const table = getTableByName(state, entity.table);
  const cells = new Cells(address, table);
  const rowLabel = `${table.name}${entity.key.startsWith('[') ? '' : ' '}${entity.key}`;
  const groups = Map.groupBy(entity.related, (related) => getTableByName(state, related.table).group);
  const pointers = entity.pointers.map(({ table: from, column, total, filter, rows }) => [
    `${from}.${column}`, makeLink(address.toView('table', { table: from, filter }), formatCount(total, 'row')),
    makeDiv('links', ...rows.map((row) => makeEntityLink(address, row)), total > rows.length && makeMuted('…'))]);
  return [
    h('h1', {}, entity.name || rowLabel, makeMuted(entity.name && entity.name !== rowLabel ? `${rowLabel} · ` : '',
      makeLink(address.toView('table', { table: table.name, first: entity.row }), `row ${formatNumber(entity.row)}`))),
    entity.archived && makeNotice('warning', { cause: 'It has been deleted, and this is its archive record', next_step: '' }),
    makeDiv('columns',
      makeSection('Values', makeTable(['Column', 'Value', 'Type', ''], table.columns.map((column) =>
        [column.name, cells.renderCell(entity, column), makeMuted(column.type), makeActions(context, cells, entity, column)]))),
      makeDiv('stack wide',
        ...[...groups].map(([group, all]) => makeSection(group, ...all.map((related) => makeRelatedRows(context, related)))),
        makeSection('References to this row', pointers.length ? makeTable(['From', '>Rows', ''], pointers) : makeMuted('None.')))),
  ];
}
