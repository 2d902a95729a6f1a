// The HTTP client. A response is JSON Lines: any number of progress lines, and then one with the
// result or an error. Closing the connection cancels the request.

import { encodeQuery } from './address.js';
import { getElement, h, makeButton, makeDiv, makeNotice, setChildren } from './dom.js';
import { formatNumber } from './format.js';

/** @import { Responses, Failure } from './responses.js' */
/** @import { Query } from './address.js' */

class RequestError extends Error {
  /** @param {Failure} failure */
  constructor(failure) {
    super(failure.cause);
    this.failure = failure;
  }
}

/** @param {unknown} error */
export const makeErrorNotice = (error) =>
  makeNotice('bad', error instanceof RequestError ? error.failure : { cause: String(error), next_step: '' });

const cancelledError = new RequestError({ cause: 'Stopped', next_step: 'Reload the page to try again' });
const disconnectedError = new RequestError({
  cause: 'The viewer is no longer running',
  next_step: 'Start it again, and use the address that it prints',
});

/** @param {Response} response */
async function* readLines(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    yield* lines;
  }
}

/**
 * Runs one request, with a Stop button if it takes long.
 * @template Result
 * @param {string} path
 * @param {{signal?: AbortSignal, body?: string}} options
 * @param {(response: Response, show: (text: string, share: number) => void) => Promise<Result>} readResponse
 */
async function sendRequest(path, { signal, body }, readResponse) {
  const stop = new AbortController();
  const label = h('span', {}, 'Working');
  const bar = h('progress');
  const job = makeDiv('job', label, bar, makeButton('Stop', () => stop.abort()));
  const timer = setTimeout(() => getElement('work').append(job), 300);
  try {
    const response = await fetch(path, {
      method: body === undefined ? 'GET' : 'POST',
      body,
      signal: AbortSignal.any(signal ? [signal, stop.signal] : [stop.signal]),
    });
    if (response.status === 403) throw disconnectedError;
    return await readResponse(response, (text, fraction) => {
      setChildren(label, text);
      if (Number.isFinite(fraction)) bar.value = fraction;
    });
  } catch (error) {
    if (stop.signal.aborted) throw cancelledError;
    throw error instanceof TypeError ? disconnectedError : error;
  } finally {
    clearTimeout(timer);
    job.remove();
  }
}

/**
 * @template {keyof Responses} Name
 * @param {Name} name
 * @param {Query} query
 * @param {AbortSignal} [signal]
 * @param {string} [body]
 * @returns {Promise<Responses[Name]>}
 */
export function callApi(name, query, signal, body) {
  return sendRequest(`api/${name}?${encodeQuery(query)}`, { signal, body }, async (response, showProgress) => {
    let last;
    for await (const line of readLines(response)) {
      last = JSON.parse(line);
      const { work, done, total } = last;
      if (work) showProgress(total ? `${work}: ${formatNumber(done)} of ${formatNumber(total)}` : work, done / total);
    }
    if (last?.error) throw new RequestError(last.error);
    if (!last?.result) throw disconnectedError;
    return last.result;
  });
}

/**
 * Returns a button that downloads a save. A failure is shown in `errorArea`.
 * @param {string} label
 * @param {{route: string, query: Query, body?: string, name: string}} save
 * @param {Element} errorArea
 */
export function makeDownloadButton(label, { route, query, body, name }, errorArea) {
  const saveResponse = async (/** @type {Response} */ response) => {
    if (!response.ok) throw new RequestError((await response.json()).error);
    const href = URL.createObjectURL(await response.blob());
    h('a', { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return makeButton(label, () => sendRequest(`file/${route}?${encodeQuery(query)}`, { body }, saveResponse)
    .catch((error) => setChildren(errorArea, makeErrorNotice(error))), 'primary');
}

/**
 * Returns the file name of a download: "autosave.mks" with the suffix "patched" becomes "autosave-patched.mks".
 * @type {(name: string, suffix: string) => string}
 */
export const formatCopyName = (name, suffix) => `${name.replace(/\.mk[sr]$/i, '')}-${suffix}.mks`;

/**
 * Returns an element that shows `content` once it resolves, or the error if it rejects.
 * @param {Promise<import('./dom.js').Child>} content
 */
export function makePlaceholder(content) {
  const container = h('div', { ariaBusy: 'true' });
  content.catch(makeErrorNotice).then((child) => {
    setChildren(container, child);
    container.ariaBusy = null;
  });
  return container;
}
