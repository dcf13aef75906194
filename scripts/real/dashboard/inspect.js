// What must hold on every page, in each of its looks.

import assert from 'node:assert/strict';
import { join } from 'node:path';

import axe from 'axe-core';

/** @import { Page } from 'playwright-core' */

export const WIDE = { width: 1360, height: 900 };
/** @type {[name: string, scheme: 'light' | 'dark', size: typeof WIDE][]} It ends as it began. */
const LOOKS = [
  ['narrow', 'light', { width: 375, height: 740 }],
  ['dark', 'dark', WIDE],
  ['light', 'light', WIDE],
];

/**
 * Checks the page as it stands. With PRILL_SCREENSHOTS set, it also saves pictures in that folder.
 * @param {Page} page
 * @param {string} name
 */
export async function inspect(page, name) {
  await page.waitForFunction(() => !document.querySelector('div.chart:not([data-drawn])'));
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  for (const [look, colorScheme, size] of LOOKS) {
    await page.setViewportSize(size);
    await page.emulateMedia({ colorScheme, reducedMotion: 'reduce' });
    const { findings, overflow, hasRun } = await page.evaluate(async () => {
      /** @type {typeof axe} */
      const inPage = Reflect.get(window, 'axe');
      await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
      const { violations } = await inPage.run({ resultTypes: ['violations'], preload: false });
      const { scrollWidth, clientWidth } = document.documentElement;
      return {
        findings: violations
          .filter(({ impact }) => impact === 'serious' || impact === 'critical')
          .map(({ id, nodes: [node] }) => `${id}: ${node?.html} ${node?.failureSummary}`),
        overflow: Math.max(0, scrollWidth - clientWidth),
        hasRun: 'ran' in window || document.querySelector('body script, main img') !== null,
      };
    });
    const folder = process.env.PRILL_SCREENSHOTS;
    const fullPage = (await page.getByRole('dialog').count()) === 0;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${look}.png`), fullPage, caret: 'initial' });
    assert.deepEqual({ look, findings, overflow, hasRun }, { look, findings: [], overflow: 0, hasRun: false });
  }
}
