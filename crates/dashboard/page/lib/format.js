// Numbers and names as people read them. What is unknown is a dash, never a zero.

/** @typedef {number | null | undefined} Measure */

export const UNKNOWN = '–';

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const TENTHS = new Intl.NumberFormat('en', { maximumFractionDigits: 1 });
const TWO_DIGITS = new Intl.NumberFormat('en', { maximumSignificantDigits: 2 });

/** @param {Measure} share From 0 to 1. */
export const percent = (share) => (share == null ? UNKNOWN : `${Math.round(share * 100)}%`);

/** @param {Measure} value */
export const amount = (value) => (value == null ? UNKNOWN : (value < 100 ? TENTHS : WHOLE).format(value));

/** @param {Measure} value */
export function seconds(value) {
  if (value == null) return UNKNOWN;
  return value < 1 ? `${Math.round(value * 1000)} ms` : `${amount(value)} s`;
}

/** @param {Measure} value In seconds, of which there may be thousands. */
export const duration = (value) => (value == null || value < 120 ? seconds(value) : `${amount(value / 60)} min`);

/** @param {Measure} usd */
export function dollars(usd) {
  if (usd == null) return UNKNOWN;
  if (usd === 0) return 'free';
  return `$${usd < 0.095 ? TWO_DIGITS.format(usd) : usd.toFixed(2)}`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export const count = (number, noun) => `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;

/** @param {string} name Such as `math_estimation`. */
export const words = (name) => name.replaceAll('_', ' ');

/** @param {string} stamp A run's local time, as `20260102_030405`. */
export const moment = (stamp) => stamp.replace(/^(\d{4})(\d\d)(\d\d)_(\d\d)(\d\d)\d\d$/, '$1-$2-$3 $4:$5');

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
