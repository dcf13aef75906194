// The frame round a job as it goes. Its events are replayed, so a reload loses nothing.

import { ask, listen, messageOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { action, card, failure, notice } from '../lib/widgets.js';

/** @import { Child } from '../lib/dom.js' */
/** @import { Visit } from '../main.js' */
/** @import { Aside } from '../types.js' */
/** @typedef {'run' | 'mining' | 'trials'} Kind */

export const ENDINGS = { complete: 'Finished', cancelled: 'Stopped', capped: 'Stopped at the cost limit' };

/**
 * `watch` if the page should show the job: it is running, or has ended while it was watched.
 * @param {Kind} kind
 * @param {Visit} visit
 * @returns {Promise<'none' | 'watch' | 'ended'>}
 */
export async function jobOf(kind, { query, signal }) {
  /** @type {'none' | 'running' | 'ended'} */
  const job = await ask('GET', `jobs/${kind}`, undefined, signal);
  // So that a reload after its end still shows it, and a link to the bare page leads away.
  if (job === 'running' && !query.has('watch')) history.replaceState(null, '', `${location.hash.split('?')[0]}?watch`);
  return job === 'running' || (job === 'ended' && query.has('watch')) ? 'watch' : job;
}

/**
 * @template {{ type: string }} Event
 * @param {object} how
 * @param {Kind} how.kind
 * @param {AbortSignal} how.signal
 * @param {(event: Event) => void} how.hear It gets all but notices and a failure.
 * @param {() => void} how.onEnd
 * @param {HTMLElement[]} how.next What stands in place of Stop at the end. The last gets the focus.
 * @param {Child[]} content
 */
export function watch({ kind, signal, hear, onEnd, next }, ...content) {
  let hasEnded = false;
  const [title, about] = [h('h2', { 'aria-live': 'polite' }, 'Starting'), h('p.muted')];
  const stop = action('Stop', 'danger', () => ask('DELETE', `jobs/${kind}`));
  const [controls, bar] = [h('div.row', {}, stop), h('progress', { 'aria-label': 'Progress' })];
  const notes = h('div.stack.tight.outcome');

  /** @param {string} how */
  function end(how) {
    hasEnded = true;
    bar.hidden = true;
    fill(title, how);
    onEnd();
    const hadFocus = controls.contains(document.activeElement);
    fill(controls, next);
    if (hadFocus) next.at(-1)?.focus();
  }

  /** @param {Event | Aside} event */
  function route(event) {
    const aside = /** @type {Aside} */ (event);
    if (aside.type === 'notice') notes.append(notice('info', aside.message));
    else if (aside.type === 'failed') {
      end('Failed');
      notes.append(failure(aside.error));
    } else hear(/** @type {Event} */ (event));
  }

  /** @param {unknown} [error] */
  function onClosed(error) {
    if (hasEnded || signal.aborted) return;
    bar.hidden = true;
    fill(title, 'Connection lost');
    fill(controls, h('button', { click: () => location.reload() }, 'Reconnect'));
    notes.append(failure(`All that has finished is saved. ${error ? messageOf(error) : ''}`));
  }

  const onEvents = (/** @type {(Event | Aside)[]} */ events) => events.forEach(route);
  listen(`jobs/${kind}/events`, signal, onEvents).then(onClosed, onClosed);
  const element = card(h('div.spread', {}, h('div', {}, title, about), controls), bar, notes, content);
  return { element, title, about, bar, notes, end };
}
