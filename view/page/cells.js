// Renders and edits cells. Edits are stored in sessionStorage and applied to a downloaded copy.

import { makeLink, refreshView } from './address.js';
import { h, makeButton, makeDiv, makeForm, makeMuted, setChildren } from './dom.js';
import { callApi, makeErrorNotice } from './server.js';

/** @import { Address } from './address.js' */
/** @import { Cell, Column, Link, Row, Table } from './responses.js' */
/** @typedef {{table: string, column: string, row: number, value: string}} Edit */

/** @param {Address} address */
const getStorageKey = (address) => JSON.stringify(address.state);

/** @type {(address: Address) => Edit[]} */
export const loadEdits = (address) => JSON.parse(sessionStorage.getItem(getStorageKey(address)) ?? '[]');

/** @type {(address: Address, edits: Edit[]) => void} */
export function storeEdits(address, edits) {
  sessionStorage.setItem(getStorageKey(address), JSON.stringify(edits));
  refreshView();
}

/** @param {Edit[]} edits */
export const serializeEdits = (edits) =>
  edits.map(({ table, column, row, value }) => [table, column, row, value, ''].join('\0')).join('');

/** @type {(address: Address, target: Link) => HTMLElement} */
export const makeEntityLink = (address, { text, name, table, row }) =>
  makeLink(address.toView('entity', { table, row }), name && h('bdi', {}, name), name ? makeMuted(` ${text}`) : text);

/** @param {Cell} cell */
export const getCellText = (cell) => (typeof cell === 'string' ? cell : 'start' in cell ? `${cell.start}…` : cell.text);

/** @type {(cell: Cell) => cell is Link} */
export const isLink = (cell) => typeof cell !== 'string' && 'table' in cell;

/** The cells of one table. */
export class Cells {
  /**
   * @param {Address} address
   * @param {Table} table
   */
  constructor(address, table) {
    this.address = address;
    this.table = table;
    this.edits = loadEdits(address);
  }

  /** @type {(row: Row, column: Column) => Edit | undefined} */
  #findEdit = (row, column) => this.edits.find((edit) =>
    edit.table === this.table.name && edit.column === column.name && edit.row === row.row);

  /** @type {(row: Row, column: Column) => Cell} */
  #getCell = (row, column) => row.cells[this.table.columns.indexOf(column)] ?? '';

  /**
   * @param {Row} row
   * @param {Column} column
   */
  renderCell(row, column) {
    const cell = this.#getCell(row, column);
    const edit = this.#findEdit(row, column);
    if (edit) return h('mark', {}, edit.value || '(empty)');
    if (isLink(cell)) return makeEntityLink(this.address, cell);
    return cell === 'null' && column.target ? makeMuted('null') : getCellText(cell);
  }

  /**
   * Prompts for a new value, and stores the edit if the server validates it.
   * @param {Row} row
   * @param {Column} column
   */
  edit(row, column) {
    if (!column.editable) return;
    const cell = this.#getCell(row, column);
    const old = this.#findEdit(row, column);
    const value = old?.value ?? (typeof cell === 'string' || isLink(cell) ? getCellText(cell) : '');
    const input = h('input', { value, ariaLabel: 'New value', spellcheck: false });
    const errorArea = makeDiv('');
    const submitEdit = async () => {
      const edits = [...this.edits.filter((edit) => edit !== old),
        { table: this.table.name, column: column.name, row: row.row, value: input.value }];
      try {
        await callApi('edits', this.address.state, undefined, serializeEdits(edits));
        dialog.close();
        storeEdits(this.address, edits);
      } catch (error) {
        setChildren(errorArea, makeErrorNotice(error));
      }
    };
    /** @type {HTMLDialogElement} */
    const dialog = h('dialog', { onclose: () => dialog.remove() }, makeForm(submitEdit,
      h('h2', {}, `${this.table.name}.${column.name}`, makeMuted(` row ${row.row} · ${column.type}`)),
      input, errorArea,
      makeDiv('bar', makeMuted('Only a copy that you download is changed.'),
        makeButton('Cancel', () => dialog.close()), h('button', { className: 'primary' }, 'Change'))));
    document.body.append(dialog);
    dialog.showModal();
    input.select();
  }
}
