// The URL fragment holds the complete state of a view, such as #table?file=a.mks&table=pops&sort=size.

import { h } from './dom.js';

/** @typedef {Record<string, string | number | string[] | null | undefined>} Query */

/** @param {Query} query */
export function encodeQuery(query) {
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    [value ?? []].flat().map((item) => [key, String(item)]));
  return new URLSearchParams(pairs).toString();
}

export class Address {
  /** @param {string} hash */
  constructor(hash) {
    const [view = '', query = ''] = hash.slice(1).split('?');
    this.view = view;
    this.query = new URLSearchParams(query);
  }

  /** @param {string} key */
  get(key) {
    return this.query.get(key) ?? undefined;
  }

  /** The file, segment and step that identify the displayed state. */
  get state() {
    return { file: this.get('file'), segment: this.get('segment'), step: this.get('step') };
  }

  /**
   * Returns the fragment for `view` of the same state.
   * @param {string} view
   * @param {Query} query
   */
  toView(view, query = {}) {
    return `#${view}?${encodeQuery({ ...this.state, ...query })}`;
  }

  /**
   * Returns the fragment for this view with `changes` applied. A null value removes its key.
   * @param {Query} changes
   */
  withQuery(changes) {
    const current = Object.fromEntries([...this.query.keys()].map((key) => [key, this.query.getAll(key)]));
    return this.toView(this.view, { ...current, ...changes });
  }
}

export const getAddress = () => new Address(location.hash);

/** @param {string} address */
export function navigate(address) {
  location.hash = address;
}

/** Renders the view again, after a change that is not part of the URL. */
export const refreshView = () => dispatchEvent(new HashChangeEvent('hashchange'));

/** @type {(href: string, ...children: import('./dom.js').Child[]) => HTMLAnchorElement} */
export const makeLink = (href, ...children) => h('a', { href }, ...children);
