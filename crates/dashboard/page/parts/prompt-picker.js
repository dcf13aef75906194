// Choosing prompts: by category, or one by one.

import { h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { card, checkbox, heading, notice } from '../lib/widgets.js';

/** @import { PromptSet } from '../types.js' */

/**
 * @param {PromptSet} set
 * @param {() => void} onChange
 */
export function promptPicker({ name, prompts, warnings }, onChange) {
  const picked = new Set(prompts.map(({ id }) => id));
  /** @type {Map<HTMLInputElement | null, number[]>} The prompts that each box stands for. */
  const boxes = new Map();

  /** @type {(ids: number[], isOn: boolean) => void} */
  function pick(ids, isOn) {
    for (const id of ids) picked[isOn ? 'add' : 'delete'](id);
    for (const [box, own] of boxes) {
      if (!box) continue;
      box.checked = own.every((id) => picked.has(id));
      box.indeterminate = !box.checked && own.some((id) => picked.has(id));
    }
    onChange();
  }

  /** @type {(label: string, note: string, ids: number[]) => HTMLElement} */
  function box(label, note, ids) {
    const text = [h('span.grow', {}, label), h('span.muted.small', {}, note)];
    const element = checkbox(text, true, (isOn) => pick(ids, isOn));
    boxes.set(element.querySelector('input'), ids);
    return element;
  }

  const all = [...picked];
  const byCategory = [...new Set(prompts.map(({ category }) => category))].map((category) => {
    const ids = prompts.filter((prompt) => prompt.category === category).map(({ id }) => id);
    return box(words(category), `${ids.length}`, ids);
  });
  const singly = prompts.map(({ id, title }) => box(title, `#${id}`, [id]));
  const element = card(
    heading(
      'h2',
      'Prompts',
      name,
      h('button.quiet', { click: () => pick(all, true) }, 'All'),
      h('button.quiet', { click: () => pick(all, false) }, 'None'),
    ),
    warnings.map((warning) => notice('warn', warning)),
    h('div.tiles.narrow', { role: 'group', 'aria-label': 'Categories' }, byCategory),
    h('details', {}, h('summary', {}, 'Choose single prompts'), h('div.tiles', {}, singly)),
  );
  return { element, chosen: () => all.filter((id) => picked.has(id)) };
}
