// The parts that pages are made of.

import { messageOf } from './api.js';
import { byId, fill, h } from './dom.js';
import { capitalised } from './format.js';

/** @import { Attributes, Child } from './dom.js' */
/** @typedef {'' | 'info' | 'good' | 'warn' | 'bad'} Tone */

const TOAST_MS = 6000;
let toastTimer = 0;
let lastId = 0;

export const newId = () => `id-${++lastId}`;

/**
 * @param {'h1' | 'h2'} level
 * @param {string} title
 * @param {Child} about
 * @param {Child[]} controls
 */
export function heading(level, title, about, ...controls) {
  const text = h('div', {}, h(level, {}, title), about && h('p.muted', {}, about));
  return h('div.spread', {}, text, controls.some(Boolean) && h('div.row', {}, controls));
}

/** @param {(Child | Child[])[]} content */
export const card = (...content) => h('section.card', {}, ...content);

/**
 * @param {string} text
 * @param {Tone} [tone]
 * @param {string} [title]
 */
export const badge = (text, tone = '', title) => h(`span.badge.${tone}`, { title }, text);

/** @param {string} text What stands between backticks is shown as code. */
export const sentence = (text) => text.split('`').map((part, index) => (index % 2 ? h('code', {}, part) : part));

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const notice = (tone, text) => h(`p.notice.${tone}`, { role: tone === 'bad' && 'alert' }, sentence(text));

/** @param {unknown} error */
export const failure = (error) => notice('bad', capitalised(messageOf(error)));

/**
 * @param {string} title
 * @param {string} advice
 * @param {Child} [action]
 */
export const empty = (title, advice, action) => h('div.empty', {}, h('h2', {}, title), h('p', {}, advice), action);

/** @param {string} text */
export const waiting = (text) => h('p.waiting', { role: 'status' }, text);

/** @param {string} text */
export function toast(text) {
  fill(byId('toast'), h('p', {}, text));
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => fill(byId('toast')), TOAST_MS);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function field(label, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute('aria-describedby', `${control.id}-hint`);
  const help = hint && h('p.muted.small', { id: `${control.id}-hint` }, hint);
  return h('div.field', {}, h('label', { for: control.id }, label), control, help);
}

/**
 * @param {[value: string, label: string][]} options
 * @param {string} chosen
 * @param {Attributes} [attributes]
 */
export function select(options, chosen, attributes = {}) {
  const option = (/** @type {[string, string]} */ [value, label]) =>
    h('option', { value, selected: value === chosen }, label);
  return h('select', attributes, options.map(option));
}

/**
 * @param {Child | Child[]} label
 * @param {boolean} checked
 * @param {(checked: boolean) => unknown} onChange
 */
export function checkbox(label, checked, onChange) {
  const box = h('input', { type: 'checkbox', checked });
  box.addEventListener('change', () => onChange(box.checked));
  return h('label.check', {}, box, label);
}

/**
 * A text field with suggestions; `suggest` replaces them.
 * @param {Attributes} attributes
 */
export function suggesting(attributes) {
  const list = h('datalist', { id: newId() });
  const input = h('input', { list: list.id, autocomplete: 'off', spellcheck: 'false', ...attributes });
  const suggest = (/** @type {string[]} */ values) =>
    fill(
      list,
      values.map((value) => h('option', { value })),
    );
  return { input, list, suggest };
}

/**
 * Runs a button's work once at a time. A failure is shown in `outcome`, or else as a toast.
 * @param {HTMLButtonElement} button
 * @param {() => Promise<unknown>} work
 * @param {Element} [outcome]
 */
export async function busy(button, work, outcome) {
  // `disabled` would take the keyboard's focus away.
  if (button.ariaDisabled === 'true') return;
  button.ariaDisabled = 'true';
  if (outcome) fill(outcome);
  try {
    await work();
  } catch (error) {
    if (outcome) fill(outcome, failure(error));
    else toast(capitalised(messageOf(error)));
  } finally {
    button.ariaDisabled = null;
  }
}

/**
 * @param {string} label
 * @param {string} look Classes, such as `primary`.
 * @param {() => Promise<unknown>} work
 * @param {Element} [outcome]
 */
export function action(label, look, work, outcome) {
  const button = h(`button.${look}`, { type: 'button' }, label);
  button.addEventListener('click', () => busy(button, work, outcome));
  return button;
}

/** Where a form says how it went. */
export const outcomeBox = () => h('div.stack.tight.outcome', { 'aria-live': 'polite' });

/**
 * A form whose button, or Enter, does `work`.
 * @param {{ submit: string, work: () => Promise<unknown>, others?: Child[], outcome?: Element }} how
 * @param {(Child | Child[])[]} content
 */
export function form({ submit, work, others = [], outcome = outcomeBox() }, ...content) {
  const button = h('button.primary', { type: 'submit' }, submit);
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    return busy(button, work, outcome);
  };
  return h('form.stack', { submit: onSubmit }, ...content, outcome, h('div.actions', {}, others, button));
}

/**
 * Opens a modal dialog, which is removed when it closes.
 * @param {string} title
 * @param {'' | 'wide'} width
 * @param {(close: () => void) => Child | Child[]} content
 */
export function dialog(title, width, content) {
  const element = h(`dialog.${width}`, { 'aria-label': title });
  const close = () => element.close();
  const top = h('div.spread', {}, h('h2', {}, title), h('button.quiet', { click: close }, 'Close'));
  element.addEventListener('close', () => element.remove());
  document.body.append(fill(element, h('div.stack', {}, top, content(close))));
  element.showModal();
}

/**
 * Asks before what cannot be taken back.
 * @param {string} title
 * @param {string} consequence
 * @param {string} submit
 * @param {() => Promise<unknown>} work
 */
export function confirm(title, consequence, submit, work) {
  dialog(title, '', (close) => form({ submit, work: () => work().then(close) }, h('p', {}, consequence)));
}
