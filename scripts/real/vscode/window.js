// The editor's window, worked as a user works it.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';

import axe from 'axe-core';

/** @import { Browser } from 'playwright-core' */

/** Only so that a broken extension does not hang the suite. */
const PATIENCE_MS = 90_000;

/** Waits until `check` stops throwing. @param {() => unknown} check */
export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await setTimeout(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/**
 * @param {Browser} browser
 * @param {string} link
 */
export async function openWindow(browser, link, deviceScaleFactor = 1) {
  const permissions = ['clipboard-read', 'clipboard-write'];
  const context = await browser.newContext({ viewport: { width: 1360, height: 820 }, deviceScaleFactor, permissions });
  context.setDefaultTimeout(PATIENCE_MS);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on('pageerror', (error) => error.stack?.includes('webview.js') && faults.push(error.message));
  page.on('request', (request) => request.url().includes('elsewhere.test') && faults.push(request.url()));
  await page.goto(link);
  await page.getByRole('treeitem', { name: 'notes.txt' }).waitFor();

  const view = page.frameLocator('iframe.webview[src*="prill.prill"]').frameLocator('#active-frame');
  const box = view.locator('textarea');
  const log = view.getByRole('log');

  /** @type {(typed: string, row: string) => Promise<void>} */
  async function quickly(typed, row) {
    const input = page.locator('.quick-input-box input');
    // A palette that is open does not learn of commands that come later.
    await eventually(async () => {
      if (await input.isVisible()) await input.press('Escape', { timeout: 5000 });
      await page.locator('.command-center-center').click({ timeout: 5000 });
      await input.fill(typed, { timeout: 5000 });
      await page
        .locator('.quick-input-list .monaco-list-row', { hasText: row, hasNotText: '(proposed' })
        .first()
        .click({ timeout: 5000 });
    });
  }

  /** @param {string} title */
  const command = (title) => quickly(`>${title}`, title);

  /** @param {string} path */
  async function openFile(path) {
    const name = path.split('/').at(-1) ?? '';
    await quickly(path, name);
    await page.locator(`.monaco-editor.focused[data-uri$="/${path}"]`).waitFor();
  }

  async function say(/** @type {string} */ text, key = 'Enter') {
    await box.fill(text);
    await view.locator('.tools button:enabled .codicon-arrow-up').waitFor();
    await box.press(key);
  }

  /** Waits for a reply, and for the end of its turn. @param {string} text */
  async function replied(text) {
    await log.getByText(text).last().waitFor();
    await log.locator('.activity').waitFor({ state: 'detached' });
  }

  /** With PRILL_SCREENSHOTS set, saves a picture in that folder. @param {string} name */
  async function photograph(name) {
    const folder = process.env.PRILL_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `vscode-${name}.png`) });
  }

  /** Checks the view as it stands, for accessibility and overflow. @param {string} name */
  async function inspect(name) {
    await photograph(name);
    const frame = await (await view.locator('body').elementHandle())?.ownerFrame();
    await frame?.evaluate(axe.source);
    const found = await frame?.evaluate(async () => {
      /** @type {typeof axe} */
      const inPage = Reflect.get(window, 'axe');
      // The view is transparent, and axe cannot see the side bar behind it.
      document.body.style.background = 'var(--vscode-sideBar-background)';
      // A menu is scrolled by the arrow keys in its text box.
      const rules = { 'scrollable-region-focusable': { enabled: !document.querySelector('.menu') } };
      const { violations } = await inPage.run({ rules, resultTypes: ['violations'], preload: false });
      document.body.style.background = '';
      const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
      return {
        findings: serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`)),
        overflows: [...document.querySelectorAll('html, .transcript')].some((it) => it.scrollWidth > it.clientWidth),
      };
    });
    assert.deepEqual(found, { findings: [], overflows: false });
  }

  /** Drags the side view's edge. @param {number} width */
  async function widen(width) {
    const bar = await page.locator('.part.auxiliarybar').boundingBox();
    assert(bar);
    await page.mouse.move(bar.x, 400);
    await page.mouse.down();
    await page.mouse.move(bar.x + bar.width - width, 400, { steps: 3 });
    await page.mouse.up();
  }

  const button = (/** @type {string} */ name) => view.getByRole('button', { name, exact: true });
  const diff = page.locator('.monaco-diff-editor');

  /** A diff takes no yes just after it opens. @param {string} name */
  const approveDiff = (name) =>
    eventually(async () => {
      if (await diff.isHidden()) return;
      await page.getByRole('button', { name }).click({ timeout: 5000 });
      await diff.waitFor({ state: 'hidden', timeout: 2000 });
    });

  return {
    page,
    view,
    box,
    log,
    diff,
    approveDiff,
    faults,
    button,
    command,
    openFile,
    say,
    replied,
    photograph,
    inspect,
    widen,
  };
}
