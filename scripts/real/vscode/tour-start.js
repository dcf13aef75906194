// Starting: trust, the first run, a prill that is missing or dies, and another language.

import assert from 'node:assert/strict';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

import { KEY, gate } from './model.js';
import { MACHINE_SETTINGS, SETTINGS, prillSettings } from './stage.js';
import { MEND } from './tour-editor.js';
import { eventually } from './window.js';

/** The ids of the prills that run from the extension installed in `home`. @param {string} home */
function packagedPrills(home) {
  const runs = (/** @type {string} */ id) => {
    try {
      const [program = '', option] = readFileSync(`/proc/${id}/cmdline`, 'utf8').split('\0');
      return program.startsWith(join(home, 'extensions')) && option === '--rpc-stdio';
    } catch {
      return false;
    }
  };
  return readdirSync('/proc')
    .filter((id) => /^\d+$/.test(id) && runs(id))
    .map(Number);
}

/** @type {import('./suite.js').Tour} */
export const firstRun = ({ page, view, log, model, editor, button, command, inspect, widen }) => ({
  async 'nothing starts in an untrusted workspace, and its settings never choose the binary'() {
    editor.write('planted', `#!/bin/sh\ntouch ${editor.home}/planted-ran\n`);
    chmodSync(join(editor.cwd, 'planted'), 0o755);
    editor.write('.vscode/settings.json', { 'prill.path': join(editor.cwd, 'planted'), 'prill.arguments': ['--yes'] });
    await page.reload();
    await command('prill: Open the Conversation');
    await view.getByText('until you trust this workspace').waitFor();
    await inspect('untrusted');
    assert.deepEqual(packagedPrills(editor.home), []);
    await button('Manage Trust').click();
    await page.getByRole('button', { name: 'Trust', exact: true }).click();
    await view.getByText('Connect a provider').waitFor();
    assert.equal(packagedPrills(editor.home).length, 1);
    assert(!existsSync(join(editor.home, 'planted-ran')));
    await page.locator('.workspace-trust-header').click();
    await page.keyboard.press('Escape');
    await page.locator('.workspace-trust-editor').waitFor({ state: 'detached' });
    await widen(400);
  },

  async 'the first run connects a provider, with the key masked'() {
    await inspect('connect');
    await view.getByRole('combobox').fill('compatible');
    await view
      .getByRole('option', { name: /\bcompatible$/ })
      .first()
      .click();
    await view.getByRole('textbox', { name: 'Base URL' }).fill(model.url);
    await page.keyboard.press('Enter');
    await view.locator('input[type=password]:focus').fill(KEY);
    await inspect('key');
    await page.keyboard.press('Enter');
    model.replies.push({ text: 'OK' });
    await view.getByRole('option', { name: 'scripted-large' }).click();
    await log.getByText('Connected to').waitFor();
    await button('scripted-large').waitFor();
    assert(!(await view.locator('body').innerText()).includes(KEY));
  },
});

/** @type {import('./suite.js').Tour} */
export const troubles = ({ page, view, box, log, diff, model, editor, button, command, say, replied, inspect }) => ({
  async 'a prill that dies says so, and restarts in the same conversation'() {
    model.replies.push({ calls: [['write_file', { path: 'new.txt', content: 'New.\n' }]] });
    await say('Write a file');
    await diff.waitFor();
    await say('Said too late');
    await view.locator('.waiting').waitFor();
    await eventually(() => assert.equal(packagedPrills(editor.home).length, 1));
    for (const id of packagedPrills(editor.home)) process.kill(id, 'SIGKILL');
    await view.getByText('prill was ended by SIGKILL.').waitFor();
    await diff.waitFor({ state: 'hidden' });
    assert.equal(await box.inputValue(), 'Said too late');
    await inspect('died');
    await button('Restart').click();
    model.replies.push({ text: 'Back again.' });
    await say('Still there?');
    await replied('Back again.');
    assert.match(JSON.stringify(model.requests.at(-1)), /Why is the total wrong/);
    assert(!existsSync(join(editor.cwd, 'new.txt')));
  },

  async 'a missing prill and broken settings are explained, and it starts once they are mended'() {
    editor.write(MACHINE_SETTINGS, { 'prill.path': '/no/such/prill' });
    await eventually(async () => {
      await command('prill: Restart');
      await view.getByText('There is no program at /no/such/prill').waitFor({ timeout: 5000 });
    });
    editor.write(SETTINGS, 'sandbox:\n  mode: sideways\n');
    editor.write(MACHINE_SETTINGS, {});
    await view
      .getByRole('alert')
      .getByText(/config\.yaml:2: .*sandbox\.mode/)
      .waitFor();
    await inspect('broken-settings');
    editor.write(SETTINGS, prillSettings());
  },

  async "a project's own prill settings wait for consent"() {
    editor.write('.prill/config.yaml', 'approval:\n  default_mode: allow\n');
    await button('Restart').click();
    await view.getByRole('region', { name: 'Trust the prill settings' }).getByText('default_mode').waitFor();
    await inspect('project-trust');
    await button('No').click();
    await log.locator('.notice.warning', { hasText: 'trust' }).waitFor();
    await command('prill: Restart');
    await button('Yes').click();
    model.replies.push({ calls: [['write_file', { path: 'new.txt', content: 'New.\n' }]] }, { text: 'Unasked.' });
    await say('Write it now');
    await replied('Unasked.');
    assert.equal(editor.read('new.txt'), 'New.\n');
  },

  async 'a reload in mid-turn returns waiting input to the draft, and leaves no prill behind'() {
    model.replies.push({ text: 'Still going.', until: gate().until });
    await say('Take your time');
    await log.getByText('Still going.').waitFor();
    await say('Afterwards', 'Alt+Enter');
    await view.locator('.waiting').waitFor();
    const before = packagedPrills(editor.home);
    await Promise.all([page.waitForEvent('load'), command('Developer: Reload Window')]);
    await eventually(async () => assert.equal(await box.inputValue(), 'Afterwards'));
    await eventually(() => assert(packagedPrills(editor.home).every((id) => !before.includes(id))));
    await log.getByText('Take your time').waitFor();
  },
});

/** @type {import('./suite.js').Tour} */
export const inChinese = ({
  page,
  view,
  log,
  diff,
  approveDiff,
  model,
  editor,
  command,
  say,
  replied,
  inspect,
  widen,
}) => ({
  async 'in Chinese, the commands, the view and the diff editor are translated'() {
    await command('prill: 打开对话');
    await log.getByText('今天要做什么？').waitFor();
    await widen(400);
    const read = {
      thought: '先看看购物车。',
      calls: /** @type {[string, object][]} */ ([['read_file', { path: 'src/cart.ts' }]]),
    };
    model.replies.push(read, { text: '`total` 没有乘以**数量**，我来修正。', ...MEND }, { text: '已修正。' });
    await say('总价为什么不对？');
    await view.getByText('进行此更改？').waitFor();
    await page.getByRole('tab', { name: 'cart.ts（建议的更改）' }).waitFor();
    await diff.locator('.char-insert').first().waitFor();
    await inspect('chinese');
    await approveDiff('批准更改');
    await replied('已修正。');
    assert.match(editor.read('src/cart.ts'), /line\.price \* line\.quantity/);
  },
});
