// The list of servers and providers, with a box for each model.

import { fill, h } from '../lib/dom.js';
import { badge, card, checkbox, empty, failure, heading, notice, waiting } from '../lib/widgets.js';
import { choiceOf, fetchOffers, nameOf, priceOf } from './models.js';

/** @import { ModelChoice, ModelInfo, Offer } from '../types.js' */

const SHOWN = 12;

/**
 * @param {Promise<Offer[]>} first
 * @param {string[]} usual The models in the settings, which start ticked if they are on offer.
 * @param {() => void} onChange
 * @param {(offers: Offer[]) => Offer[]} [narrow] Leaves out what cannot be used.
 */
export function modelPicker(first, usual, onChange, narrow = (offers) => offers) {
  /** @type {Set<string>} Each choice as JSON. */
  const picked = new Set();
  /** @type {Offer[]} */
  let offers = [];
  const body = h('div.stack');
  const search = h('input', { type: 'search', placeholder: 'Find a model', 'aria-label': 'Find a model', input: draw });
  /** @type {(offer: Offer, model: ModelInfo) => string} */
  const keyOf = (offer, model) => JSON.stringify(choiceOf(offer, model));

  /** @type {(offer: Offer, model: ModelInfo) => HTMLElement} */
  function line(offer, model) {
    const key = keyOf(offer, model);
    const label = [h('span.grow', {}, model.id), h('span.muted.small', {}, priceOf(model))];
    return checkbox(label, picked.has(key), (isOn) => {
      if (isOn) picked.add(key);
      else picked.delete(key);
      onChange();
    });
  }

  /** @param {Offer} offer */
  function section(offer) {
    const wanted = search.value.trim().toLowerCase();
    const matching = offer.models.filter((model) => nameOf(offer, model).toLowerCase().includes(wanted));
    const early = new Set(matching.slice(0, SHOWN));
    const shown = offer.models.filter((model) => early.has(model) || picked.has(keyOf(offer, model)));
    const where = h('span.muted.small', {}, offer.url);
    return h(
      'div.stack.tight',
      { role: 'group', 'aria-label': offer.title },
      h('div.row', {}, h('h3', {}, offer.title), offer.is_discovered && badge('found running', 'good'), where),
      offer.note && notice('warn', offer.note),
      shown.length > 0 &&
        h(
          'div.tiles',
          {},
          shown.map((model) => line(offer, model)),
        ),
      matching.length > SHOWN && h('p.muted.small', {}, `${matching.length - SHOWN} more; search to find them.`),
      matching.length === 0 &&
        !offer.note &&
        h('p.muted.small', {}, wanted ? 'No model here matches.' : 'It lists no models.'),
    );
  }

  function draw() {
    const advice = 'Start a server such as Ollama or llama.cpp and look again, or add a provider with its key.';
    const none = empty('No models found', advice, h('a.button', { href: '#/settings' }, 'Add a provider'));
    fill(body, offers.length > 0 ? offers.map(section) : none);
  }

  /** @param {Promise<Offer[]>} coming */
  async function load(coming) {
    fill(body, waiting('Looking for servers and models…'));
    try {
      offers = narrow(await coming);
    } catch (error) {
      return void fill(body, failure(error));
    }
    const all = offers.flatMap((offer) => offer.models.map((model) => ({ offer, model, key: keyOf(offer, model) })));
    for (const key of picked) if (!all.some((it) => it.key === key)) picked.delete(key);
    for (const name of coming === first ? usual : []) {
      const found = all.find(({ offer, model }) => name === model.id || name === nameOf(offer, model));
      if (found) picked.add(found.key);
    }
    draw();
    onChange();
  }

  load(first);
  const again = h('button', { click: () => load(fetchOffers()) }, 'Look again');
  return {
    element: card(heading('h2', 'Models', 'Prices are for a million tokens.', h('div.adder', {}, search, again)), body),
    /** @returns {ModelChoice[]} */
    chosen: () => [...picked].map((key) => JSON.parse(key)),
    /** The same, as flags and settings name them. */
    names: () =>
      offers.flatMap((offer) =>
        offer.models.filter((it) => picked.has(keyOf(offer, it))).map((it) => nameOf(offer, it)),
      ),
  };
}
