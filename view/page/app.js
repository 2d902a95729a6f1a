// Routes the URL fragment to a view and renders it.

import { getAddress, navigate } from './address.js';
import { showChanges } from './changes.js';
import { showComparison } from './compare.js';
import { getElement, h, setChildren } from './dom.js';
import { showEntity } from './entity.js';
import { loadHealthNotice, showFiles } from './files.js';
import { drawFrame, findNearestStep } from './frame.js';
import { showOverview } from './overview.js';
import { showSearch } from './search.js';
import { callApi, makeErrorNotice, makePlaceholder } from './server.js';
import { showTable } from './table.js';
import { showTimeline } from './timeline.js';

/** @import { Address } from './address.js' */
/** @import { FileEntry, State, Timeline } from './responses.js' */
/** @import { Child } from './dom.js' */

/**
 * The data loaded for the current address. `signal` aborts when the user navigates away.
 * @typedef {{address: Address, signal: AbortSignal, files: FileEntry[], file: FileEntry, timeline?: Timeline, state: State}} ViewContext
 * @typedef {(context: ViewContext) => Child[] | Promise<Child[]>} View
 */

/** @type {Map<string, View>} */
const views = new Map([
  ['overview', showOverview], ['table', showTable], ['entity', showEntity], ['search', showSearch],
  ['changes', showChanges], ['compare', showComparison], ['timeline', showTimeline],
]);

let navigation = new AbortController();
/** @type {Partial<ViewContext>} */
let current = {};

/**
 * Populates `context` incrementally, so that the frame can be drawn even after an error.
 * @param {Partial<ViewContext> & Pick<ViewContext, 'address' | 'signal'>} context
 * @returns {Promise<Child[]>}
 */
async function buildView(context) {
  const { address, signal } = context;
  const { folder: directory, files } = await callApi('files', {}, signal);
  const [first, second] = files;
  context.files = files;
  if (address.view === '' && directory === null && first) {
    const start = second ? 'compare' : first.recording ? 'timeline' : 'overview';
    location.replace(address.toView(start, { file: first.file, other: second?.file }));
    return [];
  }
  const view = views.get(address.view);
  if (!view) return showFiles(address, directory, signal);

  const file = files.find((item) => item.file === address.state.file);
  if (!file) return [h('h1', {}, 'File not found')];
  context.file = file;
  try {
    if (file.recording) {
      context.timeline = (current.file?.file === file.file && current.address?.state.segment === address.state.segment && current.timeline) ||
        await callApi('timeline', { file: file.file, segment: address.state.segment }, signal);
    }
    context.state = await callApi('state', address.state, signal);
  } catch (error) {
    return [h('h1', {}, file.name), makeErrorNotice(error), makePlaceholder(loadHealthNotice(file, signal))];
  }
  return view({ ...context, files, file, state: context.state });
}

async function renderPage() {
  navigation.abort();
  navigation = new AbortController();
  const main = getElement('main');
  /** @type {Parameters<typeof buildView>[0]} */
  const context = { address: getAddress(), signal: navigation.signal };
  main.ariaBusy = 'true';
  const content = await buildView(context).catch((error) => [makeErrorNotice(error)]);
  if (context.signal.aborted) return;

  const isSameView = current.address?.view === context.address.view;
  const focused = document.activeElement?.id;
  const scrollTop = isSameView ? main.scrollTop : 0;
  current = context;
  document.querySelector('dialog')?.close();
  drawFrame(context);
  setChildren(main, ...content);
  main.className = context.address.view;
  main.ariaBusy = null;
  main.scrollTop = scrollTop;
  document.title = [main.querySelector('h1')?.firstChild?.textContent, context.file?.name, 'MKA'].filter(Boolean).join(' · ');
  const focusTarget = isSameView && focused ? document.getElementById(focused) : null;
  (focusTarget ?? document.getElementById('grid') ?? main).focus({ preventScroll: true });
}

addEventListener('hashchange', renderPage);
addEventListener('keydown', (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || document.querySelector('dialog')) return;
  if (key === 'Escape') getElement('work').querySelectorAll('button').forEach((stop) => stop.click());
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) return;
  if (key === '/') {
    event.preventDefault();
    document.getElementById('search')?.focus();
  } else if ((key === '[' || key === ']') && current.timeline) {
    const direction = key === '[' ? -1 : 1;
    const step = Number(getAddress().state.step ?? current.timeline.first.step) + direction;
    navigate(getAddress().withQuery({ step: findNearestStep(current.timeline, step, direction) }));
  }
});
renderPage();
