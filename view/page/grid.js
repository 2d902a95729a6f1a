// A virtualized table: only the visible rows are in the DOM.
//
// Browsers cap an element's height, so the scroll position of a long table is only a fraction of
// its length. `first`, the index of the top row, is authoritative: dragging the scroll bar computes
// it from that fraction, while the wheel and the keys change it by rows and update the scroll bar.

import { h } from './dom.js';

/** @import { Row } from './responses.js' */
/** @import { Child } from './dom.js' */

const rowHeight = 24;
const maxHeight = 8_000_000;
const maxCachedPages = 50;
export const rowsPerPage = 100;

/**
 * @typedef {object} GridSource
 * @property {number} total
 * @property {{heading: HTMLElement, width: number, className: string}[]} columns
 * @property {(first: number) => Promise<Row[]>} load Returns the page that starts at row `first`.
 * @property {(row: Row, column: number) => Child} renderCell
 * @property {(row: Row, column: number) => void} edit
 * @property {(first: number, cursor: {row: number, column: number}) => void} onMove
 * @property {(error: unknown) => void} onError
 */

export class Grid {
  /** @type {Map<number, Row[]>} */
  #pages = new Map();
  #isLoading = false;
  #scrollTop = 0;
  #body = h('tbody');
  #spacer = h('div');

  /**
   * @param {GridSource} source
   * @param {number} first
   * @param {{row: number, column: number}} cursor
   */
  constructor(source, first, cursor) {
    this.source = source;
    this.first = first;
    this.cursor = cursor;
    const headings = source.columns.map(({ heading, width }) => {
      heading.style.width = `${width}px`;
      return heading;
    });
    const table = h('table', { ariaRowCount: String(source.total) },
      h('thead', {}, h('tr', {}, ...headings, h('th'))), this.#body);
    this.#spacer.append(table);
    this.element = h('div', { className: 'grid', id: 'grid', tabIndex: 0, ariaLabel: 'Rows' }, this.#spacer);
    this.element.addEventListener('scroll', () => this.#onScroll());
    this.element.addEventListener('wheel', (event) => this.#onWheel(event), { passive: false });
    this.element.addEventListener('keydown', (event) => this.#onKey(event));
    this.#body.addEventListener('mousedown', (event) => this.#onPress(event));
    this.#body.addEventListener('dblclick', () => this.#editCell());
    new ResizeObserver(() => this.element.isConnected && this.scrollTo(this.first)).observe(this.element);
  }

  get #visibleRowCount() { return Math.max(1, Math.floor(this.element.clientHeight / rowHeight) - 1); }
  get #maxFirstRow() { return Math.max(0, this.source.total - this.#visibleRowCount); }
  get #scrollRange() { return Math.min(maxHeight, this.#maxFirstRow * rowHeight); }

  /** @param {number} first */
  scrollTo(first) {
    this.first = Math.max(0, Math.min(this.#maxFirstRow, first));
    this.#spacer.style.height = `${this.#scrollRange + this.element.clientHeight}px`;
    this.element.scrollTop = this.first / Math.max(1, this.#maxFirstRow) * this.#scrollRange;
    this.#scrollTop = this.element.scrollTop;
    this.#drawRows();
  }

  /** @type {(row: number, column?: number) => void} */
  moveCursor = (row, column = this.cursor.column) => {
    this.cursor = {
      row: Math.max(0, Math.min(this.source.total - 1, row)),
      column: Math.max(0, Math.min(this.source.columns.length - 1, column)),
    };
    this.scrollTo(Math.max(Math.min(this.first, this.cursor.row), this.cursor.row - this.#visibleRowCount + 1));
    const cell = this.#body.querySelector('.cursor');
    if (!(cell instanceof HTMLElement)) return;
    const { scrollLeft, clientWidth } = this.element;
    this.element.scrollLeft =
      Math.min(cell.offsetLeft, Math.max(scrollLeft, cell.offsetLeft + cell.offsetWidth - clientWidth));
  };

  #onScroll() {
    if (this.element.scrollTop === this.#scrollTop) return;
    this.#scrollTop = this.element.scrollTop;
    this.first = Math.min(1, this.#scrollTop / Math.max(1, this.#scrollRange)) * this.#maxFirstRow;
    this.#drawRows();
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    const isHorizontal = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (this.#scrollRange < maxHeight || isHorizontal || event.ctrlKey) return;
    event.preventDefault();
    this.scrollTo(this.first + event.deltaY / (event.deltaMode === 0 ? rowHeight : 1));
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target !== this.element || event.altKey) return;
    const { row, column } = this.cursor;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.moveCursor(row - 1),
      ArrowDown: () => this.moveCursor(row + 1),
      ArrowLeft: () => this.moveCursor(row, column - 1),
      ArrowRight: () => this.moveCursor(row, column + 1),
      PageUp: () => this.moveCursor(row - this.#visibleRowCount),
      PageDown: () => this.moveCursor(row + this.#visibleRowCount),
      Home: () => this.moveCursor(0),
      End: () => this.moveCursor(Infinity),
      Enter: () => this.#openCell(),
      F2: () => this.#editCell(),
    };
    const action = actions[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** @param {MouseEvent} event */
  #onPress({ target }) {
    const cell = target instanceof Element ? target.closest('td') : null;
    if (!(cell?.parentElement instanceof HTMLTableRowElement)) return;
    // Does not redraw, which would remove a link between its mousedown and click events.
    this.cursor = { row: Math.round(this.first) + cell.parentElement.sectionRowIndex, column: cell.cellIndex };
    this.#body.querySelector('.cursor')?.classList.remove('cursor');
    cell.classList.add('cursor');
    this.source.onMove(Math.round(this.first), this.cursor);
  }

  /** Follows the cell's link, or else opens its row. */
  #openCell() {
    const cell = this.#body.querySelector('.cursor');
    (cell?.querySelector('a') ?? cell?.parentElement?.querySelector('a'))?.click();
  }

  #editCell() {
    const row = this.#findRow(this.cursor.row);
    if (row) this.source.edit(row, this.cursor.column);
  }

  /** @param {number} index */
  #findRow(index) {
    return this.#pages.get(Math.floor(index / rowsPerPage))?.[index % rowsPerPage];
  }

  /** @type {(first: number, rows: Row[]) => void} */
  addPage = (first, rows) => {
    this.#pages.set(first / rowsPerPage, rows);
    if (this.#pages.size > maxCachedPages) this.#pages.delete(this.#pages.keys().next().value ?? 0);
  };

  #drawRows() {
    const first = Math.round(this.first);
    const end = Math.min(this.source.total, first + this.#visibleRowCount);
    const lines = Array.from({ length: end - first }, (_, line) => {
      const row = this.#findRow(first + line);
      return h('tr', { ariaRowIndex: String(first + line + 1) }, ...this.source.columns.map(({ className }, column) => {
        const atCursor = first + line === this.cursor.row && column === this.cursor.column;
        return h('td', { className: atCursor ? `${className} cursor` : className }, row && this.source.renderCell(row, column));
      }), h('td'));
    });
    this.#body.replaceChildren(...lines);
    for (const anchor of this.#body.querySelectorAll('a')) anchor.tabIndex = -1;
    this.source.onMove(first, this.cursor);
    this.#loadNextPage([first, end - 1, end + rowsPerPage / 2, first - rowsPerPage / 2]);
  }

  /**
   * Sends one request at a time, so that dragging the scroll bar does not queue requests.
   * @param {number[]} candidateRows Row indices, in order of priority.
   */
  #loadNextPage(candidateRows) {
    const index = candidateRows.find((row) =>
      row >= 0 && row < this.source.total && !this.#pages.has(Math.floor(row / rowsPerPage)));
    if (index === undefined || this.#isLoading) return;
    this.#isLoading = true;
    const first = index - index % rowsPerPage;
    this.source.load(first).then((rows) => {
      this.#isLoading = false;
      this.addPage(first, rows);
      this.#drawRows();
    }, this.source.onError);
  }
}
