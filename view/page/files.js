// Lists the files with their integrity status, and offers recovery of a corrupt save.

import { encodeQuery, makeLink } from './address.js';
import { h, makeButton, makeDiv, makeMuted, makeNotice, makeSelect, makeTable, setChildren } from './dom.js';
import { callApi, formatCopyName, makeDownloadButton, makeErrorNotice } from './server.js';
import { formatCount, formatSize, formatStep } from './format.js';

/** @import { Address } from './address.js' */
/** @import { Health, FileEntry } from './responses.js' */

/** @param {Health} health */
export const makeThumbnail = ({ file, thumbnail: hasThumbnail, recording }) => makeDiv('thumbnail',
  hasThumbnail ? h('img', { src: `file/thumbnail?${encodeQuery({ file })}`, alt: '', loading: 'lazy' }) : recording ? 'recording' : 'save');

/** @param {FileEntry} corruptFile */
function makeRecoveryPanel({ file, name }) {
  /** @param {string} [older] */
  const showRecoveryPlan = async (older) => {
    const [{ files }, notes] = await Promise.all([callApi('files', {}), callApi('rescue', { file, older })]);
    const saves = files.filter((item) => !item.recording && item.file !== file);
    const choice = makeSelect('Fill gaps from', [['', 'no other save']], older);
    choice.append(...saves.map((item) => h('option', { value: item.file, selected: item.file === older }, item.name)));
    choice.onchange = () => showRecoveryPlan(choice.value || undefined).catch((error) => setChildren(errorArea, makeErrorNotice(error)));
    const errorArea = makeDiv('');
    setChildren(container, makeDiv('bar', 'Fill gaps from', choice),
      notes.length ? makeTable(['Part', 'Recovery action', ''], notes.map((note) => [note.place, note.remedy, note.reason]))
        : 'Nothing was lost.',
      errorArea, makeDiv('bar', makeDownloadButton('Download the recovered copy',
        { route: 'rescued', query: { file, older }, name: formatCopyName(name, 'recovered') }, errorArea)));
  };
  /** @type {HTMLElement} */
  const container = makeDiv('stack', makeDiv('bar', makeButton('Preview recovery',
    () => showRecoveryPlan().catch((error) => setChildren(container, makeErrorNotice(error))))));
  return container;
}

/** @param {Health} health */
export const makeHealthNotice = (health) => health.cause !== '' &&
  makeNotice(health.verdict === 'ok' ? 'warning' : 'bad', health, health.rescuable && makeRecoveryPanel(health));

/** @type {(file: FileEntry, signal: AbortSignal) => Promise<import('./dom.js').Child>} */
export async function loadHealthNotice({ file }, signal) {
  const [health] = await callApi('health', { file }, signal);
  return health && makeHealthNotice(health);
}

/** @param {Health} health */
export const makeStatusBadge = ({ verdict }) =>
  h('span', { className: `badge ${verdict === 'ok' ? 'good' : 'bad'}` }, verdict);

/** @type {(address: Address, health: Health) => HTMLElement} */
function makeCard(address, health) {
  const { file, name, title, game, step, date = null, written, bytes } = health;
  const details = [title && name, game, step !== undefined && formatStep({ step, date }), formatSize(bytes),
    `written ${new Date(written).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })}`];
  return h('article', {}, makeThumbnail(health), makeDiv('stack',
    makeDiv('bar', h('h2', {}, makeLink(address.toView(health.recording ? 'timeline' : 'overview', { file, segment: null, step: null }), title || name)),
      makeStatusBadge(health), health.newest && h('span', { className: 'badge' }, 'newest good save')),
    makeMuted(details.filter(Boolean).join('  ·  ')), makeHealthNotice(health)));
}

/** @type {(address: Address, directory: string | null, signal: AbortSignal) => Promise<HTMLElement[]>} */
export async function showFiles(address, directory, signal) {
  const files = await callApi('health', {}, signal);
  files.sort((a, b) => b.written.localeCompare(a.written) || (b.step ?? 0) - (a.step ?? 0));
  return [h('h1', {}, directory ?? 'Files', makeMuted(formatCount(files.length, 'file'))),
    makeDiv('cards', ...files.map((health) => makeCard(address, health)))];
}
