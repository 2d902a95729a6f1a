// Lists the rows whose text contains the search string.

import { getCellText, makeEntityLink } from './cells.js';
import { h, makeMuted, makeTable } from './dom.js';
import { callApi } from './server.js';
import { formatCount, formatNumber } from './format.js';

/** @type {import('./app.js').View} */
export async function showSearch({ address, signal }) {
  const text = address.get('text') ?? '';
  const { total, hits } = await callApi('search', { ...address.state, text }, signal);
  return [h('h1', {}, `“${text}”`, makeMuted(`${total > hits.length ? `the first ${formatNumber(hits.length)} of ` : ''}${formatCount(total, 'result')}`)),
    hits.length > 0 && makeTable(['Found', 'Table', 'Column', 'Text'],
      hits.map((hit) => [makeEntityLink(address, hit.at), hit.at.table, hit.column, getCellText(hit.text)]))];
}
