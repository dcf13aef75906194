// A long list, a page at a time, so that drawing it costs the same however long it is.

import { fill, h } from './dom.js';
import { amount } from './format.js';

const SIZE = 200;

/**
 * `element` chooses the page, and is hidden while there is only one.
 * @template Item
 * @param {string} label
 * @param {(items: Item[]) => unknown} draw It gets one page.
 */
export function pager(label, draw) {
  /** @type {Item[]} */
  let all = [];
  /** @type {() => unknown} */
  const drawPage = () => draw(all.slice(Number(element.value), Number(element.value) + SIZE));
  const element = h('select.pager', { 'aria-label': label, change: drawPage, hidden: true });

  /** @type {(items: Item[], wanted?: Item) => void} Starts on the page that has `wanted`, or else on the first. */
  function show(items, wanted) {
    all = items;
    const page = (/** @type {unknown} */ _, /** @type {number} */ index) => {
      const [first, last] = [index * SIZE, Math.min((index + 1) * SIZE, items.length)];
      return h('option', { value: first }, `${amount(first + 1)}–${amount(last)} of ${amount(items.length)}`);
    };
    fill(element, Array.from({ length: Math.ceil(items.length / SIZE) }, page));
    element.selectedIndex = wanted ? Math.max(Math.floor(items.indexOf(wanted) / SIZE), 0) : 0;
    element.hidden = items.length <= SIZE;
    drawPage();
  }

  return { element, show };
}
