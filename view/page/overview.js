// Shows a state's metadata and its tables.

import { makeLink } from './address.js';
import { h, makeDiv, makeFieldList, makeMuted, makeSection, makeTable } from './dom.js';
import { makeHealthNotice, makeStatusBadge, makeThumbnail } from './files.js';
import { callApi, makePlaceholder } from './server.js';
import { formatNumber, formatSize } from './format.js';

/** @type {import('./app.js').View} */
export function showOverview({ address, signal, file, state }) {
  const health = callApi('health', { file: file.file }, signal).then(([found]) => found && makeDiv('stack',
    makeDiv('bar', found.thumbnail && makeThumbnail(found), found.title && h('h2', {}, found.title),
      makeStatusBadge(found), makeMuted(formatSize(found.bytes))), makeHealthNotice(found)));
  const rows = state.tables.filter(({ group }) => group !== 'Bookkeeping').map((table) => [
    makeLink(address.toView('table', { table: table.name }), table.name), formatNumber(table.rows), formatSize(table.bytes),
    makeMuted(table.columns.map(({ name }) => name).join(', '))]);
  return [h('h1', {}, file.name), makePlaceholder(health), makeFieldList(state.facts),
    makeSection('Tables', makeTable(['Table', '>Rows', '>In memory', 'Columns'], rows))];
}
