// Choosing models from what the servers and providers offer.

import { ask } from '../lib/api.js';
import { dollars } from '../lib/format.js';
import { suggesting } from '../lib/widgets.js';

/** @import { ModelChoice, ModelInfo, Offer } from '../types.js' */

/** @type {(signal?: AbortSignal) => Promise<Offer[]>} */
export const fetchOffers = (signal) => ask('GET', 'models', undefined, signal);

/** @type {(offer: Offer, model: ModelInfo) => ModelChoice} */
export const choiceOf = ({ is_discovered, url, provider }, { id }) =>
  is_discovered && url ? { model: id, api_url: url } : { model: id, provider };

/** @type {(offer: Offer, model: ModelInfo) => string} The name that settings and flags know it by. */
export const nameOf = ({ is_discovered, provider }, { id }) =>
  is_discovered && provider === 'compatible' ? id : `${provider}/${id}`;

/** @param {ModelInfo} model */
export function priceOf({ price }) {
  if (!price) return '';
  return price.input + price.output === 0 ? 'free' : `${dollars(price.input)} in, ${dollars(price.output)} out`;
}

/**
 * A field for one model's name, which suggests those on offer and takes any other.
 * @param {Promise<Offer[]>} offers
 * @param {string | null} value
 * @param {string} placeholder
 */
export function modelField(offers, value, placeholder) {
  const { input, list, suggest } = suggesting({ value, placeholder });
  /** @type {Map<string, ModelChoice>} */
  const known = new Map();
  const learn = (/** @type {Offer[]} */ found) => {
    for (const offer of found)
      for (const model of offer.models) known.set(nameOf(offer, model), choiceOf(offer, model));
    suggest([...known.keys()]);
  };
  // Without suggestions the field still works.
  offers.then(learn, () => {});
  /** @returns {ModelChoice[]} One, or none if the field is blank. */
  const chosen = () => {
    const name = input.value.trim();
    // The server knows best what the name from its own settings means.
    return name ? [(name !== value && known.get(name)) || { model: name }] : [];
  };
  return { input, list, chosen };
}
