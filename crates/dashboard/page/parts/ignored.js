import { notice } from '../lib/widgets.js';

/** @param {import('../types.js').Settings} settings */
export const ignoredFile = ({ ignored }) =>
  ignored && notice('warn', `${ignored} is ignored until you review it with \`prill trust\`.`);
