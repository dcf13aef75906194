// Finding things on a page as a user does: by their role and their words.

/** @typedef {string | RegExp} Name */

/** @param {import('playwright-core').Page} page */
export function finders(page) {
  const button = (/** @type {Name} */ name) => page.getByRole('button', { name, exact: true });
  const link = (/** @type {Name} */ name) => page.getByRole('link', { name, exact: true }).first();
  const heading = (/** @type {Name} */ name) => page.getByRole('heading', { name, exact: true }).waitFor();
  const field = (/** @type {Name} */ name) => page.getByLabel(name, { exact: true });
  const see = (/** @type {Name} */ text) => page.getByText(text).filter({ visible: true }).first().waitFor();
  const row = (/** @type {Name} */ hasText) => page.getByRole('row').filter({ hasText }).first();
  const tick = (/** @type {RegExp} */ name) => page.getByRole('checkbox', { name }).first().click();
  const go = async (/** @type {string} */ name) => (await link(name).click(), heading(name));
  return { button, link, heading, field, see, row, tick, go };
}
