// Lists the pending edits, and downloads the patched copy.

import { makeLink } from './address.js';
import { loadEdits, serializeEdits, storeEdits } from './cells.js';
import { h, makeButton, makeDiv, makeMuted, makeTable, setChildren } from './dom.js';
import { callApi, formatCopyName, makeDownloadButton, makeErrorNotice } from './server.js';

/** @type {import('./app.js').View} */
export async function showChanges({ address, signal, file }) {
  const edits = loadEdits(address);
  const title = h('h1', {}, 'Changes', makeMuted('The original file is not modified.'));
  if (edits.length === 0) return [title, makeMuted('No changes. Double-click a cell of a table to change it.')];
  const body = serializeEdits(edits);
  const errorArea = makeDiv('');
  const values = await callApi('edits', address.state, signal, body).catch((error) => setChildren(errorArea, makeErrorNotice(error)));
  return [title,
    makeTable(['Cell', '>Row', 'Was', 'Becomes', ''], edits.map((edit, index) => [
      makeLink(address.toView('entity', { table: edit.table, row: edit.row }), `${edit.table}.${edit.column}`), String(edit.row),
      values?.[index]?.before, h('mark', {}, values?.[index]?.after ?? edit.value),
      makeButton('Undo', () => storeEdits(address, edits.filter((other) => other !== edit)), 'quiet')])),
    makeDiv('bar', makeDownloadButton('Download the patched copy',
      { route: 'save', query: address.state, body, name: formatCopyName(file.name, 'patched') }, errorArea),
    makeButton('Undo all', () => storeEdits(address, []))),
    errorArea];
}
