// A table that sorts, and draws a long list a part at a time.

import { h, refill } from './dom.js';

/** @import { Child } from './dom.js' */
/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child | Child[]} cell
 * @property {(row: Row) => string | number | null | undefined} [sortBy] Rows without a value go last.
 * @property {boolean} [highFirst]
 * @property {string} [look] Classes, such as `number`.
 * @property {boolean} [namesRow]
 */

const PART = 25;
/** @type {Intl.Collator | undefined} The first one takes a while to make. */
let collator;

/**
 * A region that the keyboard can scroll.
 * @param {string} label
 * @param {Child} content
 */
export const scrolling = (label, content) =>
  h('div.scroll', { role: 'group', tabindex: 0, 'aria-label': label }, content);

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => Child} [below] What an expanded row shows under itself.
 */
export function table(label, columns, rows, below) {
  const [head, body, more] = [h('tr'), h('tbody'), h('button', { click: showMore })];
  /** @type {Column<Row> | undefined} */
  let sorted;
  let [isDescending, limit] = [false, PART];

  function showMore() {
    limit += PART * 8;
    draw();
  }

  /** @type {(one: Row, other: Row) => number} */
  function compare(one, other) {
    const [a, b] = [sorted?.sortBy?.(one), sorted?.sortBy?.(other)];
    if (a == null || b == null) return Number(a == null) - Number(b == null);
    collator ??= new Intl.Collator('en', { numeric: true });
    const order = typeof a === 'number' && typeof b === 'number' ? a - b : collator.compare(`${a}`, `${b}`);
    return isDescending ? -order : order;
  }

  /** @param {Column<Row>} column */
  function header(column) {
    const click = () => {
      isDescending = sorted === column ? !isDescending : Boolean(column.highFirst);
      sorted = column;
      draw();
    };
    const order = sorted === column && (isDescending ? 'descending' : 'ascending');
    const title = column.sortBy ? h('button', { click, 'data-focus': column.title }, column.title) : column.title;
    return h(`th.${column.look ?? ''}`, { scope: 'col', 'aria-sort': order }, title);
  }

  /** @param {Row} row */
  function lines(row) {
    const cell = (/** @type {Column<Row>} */ { look = '', namesRow, cell }) =>
      namesRow ? h(`th.${look}`, { scope: 'row' }, cell(row)) : h(`td.${look}`, {}, cell(row));
    const detail = below?.(row);
    return [h('tr', {}, columns.map(cell)), detail && h('tr.below', {}, h('td', { colspan: columns.length }, detail))];
  }

  function draw() {
    refill(head, columns.map(header));
    refill(body, (sorted ? rows.toSorted(compare) : rows).slice(0, limit).flatMap(lines));
    more.hidden = rows.length <= limit;
    more.textContent = `Show more (${rows.length - limit} left)`;
  }

  draw();
  const element = h('div.stack.tight', {}, scrolling(label, h('table', {}, h('thead', {}, head), body)), more);
  const show = (next = rows) => {
    rows = next;
    draw();
  };
  return { element, show };
}
