// Choosing prompts: by category, or one by one.

import { fill, h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { pager } from '../lib/pager.js';
import { card, checkbox, heading, notice } from '../lib/widgets.js';

/** @import { PromptSet } from '../types.js' */

/**
 * @param {PromptSet} set
 * @param {() => void} onChange
 */
export function promptPicker({ name, prompts, warnings }, onChange) {
  const picked = new Set(prompts.map(({ id }) => id));
  /** @typedef {{ element: HTMLElement, sync: () => void }} Box */
  /** @type {Box[]} */
  let singles = [];

  /** @type {(ids: number[], isOn: boolean) => void} */
  function pick(ids, isOn) {
    for (const id of ids) picked[isOn ? 'add' : 'delete'](id);
    for (const { sync } of [...groups, ...singles]) sync();
    onChange();
  }

  /** @type {(label: string, note: string, ids: number[]) => Box} */
  function box(label, note, ids) {
    const text = [h('span.grow', {}, label), h('span.muted.small', {}, note)];
    const element = checkbox(text, true, (isOn) => pick(ids, isOn));
    const input = /** @type {HTMLInputElement} */ (element.querySelector('input'));
    const sync = () => {
      input.checked = ids.every((id) => picked.has(id));
      input.indeterminate = !input.checked && ids.some((id) => picked.has(id));
    };
    sync();
    return { element, sync };
  }

  const all = [...picked];
  /** @type {Map<string, number[]>} */
  const byCategory = new Map(prompts.map(({ category }) => [category, []]));
  for (const { id, category } of prompts) byCategory.get(category)?.push(id);
  const groups = [...byCategory].map(([category, ids]) => box(words(category), `${ids.length}`, ids));
  const elements = (/** @type {Box[]} */ boxes) => boxes.map(({ element }) => element);
  const tiles = h('div.tiles');
  const pages = pager('Page of prompts', (/** @type {typeof prompts} */ page) => {
    singles = page.map(({ id, title }) => box(title, `#${id}`, [id]));
    fill(tiles, elements(singles));
  });
  pages.show(prompts);
  const element = card(
    heading(
      'h2',
      'Prompts',
      name,
      h('button.quiet', { click: () => pick(all, true) }, 'All'),
      h('button.quiet', { click: () => pick(all, false) }, 'None'),
    ),
    warnings.map((warning) => notice('warn', warning)),
    h('div.tiles.narrow', { role: 'group', 'aria-label': 'Categories' }, elements(groups)),
    h('details', {}, h('summary', {}, 'Choose single prompts'), h('div.stack.tight', {}, pages.element, tiles)),
  );
  return { element, chosen: () => all.filter((id) => picked.has(id)) };
}
