// Builds the page from nodes. Nothing here parses HTML, so text from a file cannot inject markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  setChildren(element, ...children);
  return Object.assign(element, properties);
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/** @param {string} id */
export const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(className: string, ...children: Child[]) => HTMLDivElement} */
export const makeDiv = (className, ...children) => h('div', { className }, ...children);

/** @type {(...children: Child[]) => HTMLSpanElement} */
export const makeMuted = (...children) => h('span', { className: 'faint' }, ...children);

/** @type {(label: string, onclick: () => unknown, className?: string) => HTMLButtonElement} */
export const makeButton = (label, onclick, className = '') =>
  h('button', { type: 'button', onclick, className }, label);

/** @type {(title: Child, ...children: Child[]) => HTMLElement} */
export const makeSection = (title, ...children) => h('section', {}, h('h2', {}, title), ...children);

/**
 * Returns a form that calls `onSubmit` instead of loading a page.
 * @param {() => unknown} onSubmit
 * @param {Child[]} children
 */
export function makeForm(onSubmit, ...children) {
  const element = h('form', {}, ...children);
  element.addEventListener('submit', (event) => {
    event.preventDefault();
    onSubmit();
  });
  return element;
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string | undefined} value
 */
export function makeSelect(label, options, value) {
  return h('select', { ariaLabel: label, id: label.replaceAll(' ', '-') },
    ...options.map(([item, text]) => h('option', { value: item, selected: item === value }, text)));
}

/**
 * Returns a table without paging. A heading that starts with '>' marks a right-aligned column.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function makeTable(headings, rows) {
  const align = headings.map((heading) => ({ className: heading.startsWith('>') ? 'number' : '' }));
  return makeDiv('list', h('table', {},
    h('thead', {}, h('tr', {}, ...headings.map((text, index) => h('th', align[index], text.replace(/^>/, ''))))),
    h('tbody', {}, ...rows.map((row) => h('tr', {}, ...row.map((cell, index) => h('td', align[index], cell)))))));
}

/** @param {[string, Child][]} pairs */
export const makeFieldList = (pairs) =>
  h('dl', {}, ...pairs.flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, value)]));

/**
 * @param {'good' | 'warning' | 'bad'} severity
 * @param {import('./responses.js').Failure} failure
 * @param {Child[]} children
 */
export function makeNotice(severity, { cause, next_step: next }, ...children) {
  return h('div', { className: `notice ${severity}`, role: severity === 'bad' ? 'alert' : 'note' },
    h('strong', {}, `${cause}.`), next && h('p', {}, `${next}.`), ...children);
}
