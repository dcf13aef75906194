// Where prill meets the editor: diffs, context, unsaved buffers, settings files and themes.

import assert from 'node:assert/strict';

import { gate } from './model.js';
import { CART, SETTINGS, prillSettings } from './stage.js';

/** @type {(path: string, old_string: string, new_string: string) => import('./model.js').Reply} */
export const edit = (path, old_string, new_string) => ({ calls: [['edit_file', { path, old_string, new_string }]] });

export const MEND = edit('src/cart.ts', 'line.price;', 'line.price * line.quantity;');
const MENDED = CART.replace('line.price;', 'line.price * line.quantity;');

/** @type {import('./suite.js').Tour} */
export const editing = ({
  page,
  view,
  box,
  log,
  diff,
  approveDiff,
  model,
  editor,
  button,
  command,
  openFile,
  say,
  replied,
  inspect,
}) => ({
  async 'a change opens in the diff editor, and is approved there'() {
    model.replies.push(MEND, { text: 'Mended.' });
    await say('Mend it');
    await diff.locator('.modified .view-line', { hasText: /line\.price\s\*\sline\.quantity/ }).waitFor();
    assert.equal(editor.read('src/cart.ts'), CART);
    await approveDiff('Approve Change');
    await replied('Mended.');
    await diff.waitFor({ state: 'hidden' });
    assert.equal(editor.read('src/cart.ts'), MENDED);
    await log.locator('summary', { hasText: /Edit\s*src\/cart.ts\s*\+1 −1/ }).click();
    await log.locator('.diff .added', { hasText: 'line.quantity' }).waitFor();
  },

  async 'a change is rejected in the diff editor from the keyboard, and in the conversation with a reason'() {
    model.replies.push(
      edit('src/cart.ts', 'percent = 0', 'percent = 10'),
      { calls: [['delete_file', { path: 'notes.txt' }]] },
      { text: 'Left alone.' },
    );
    await say('Tidy up');
    await button('Show Diff').click();
    await diff.locator('.monaco-editor.focused').waitFor();
    await page.keyboard.press('Control+Backspace');
    await page.getByRole('tab', { name: 'notes.txt (proposed deletion)' }).waitFor();
    await button('Say Why Not…').click();
    await view.getByPlaceholder('Tell prill what to do instead').fill('I need those notes');
    await page.keyboard.press('Enter');
    await replied('Left alone.');
    await diff.waitFor({ state: 'hidden' });
    assert.match(model.heard(), /I need those notes/);
    assert.deepEqual([editor.read('src/cart.ts'), editor.read('notes.txt')], [MENDED, 'Ship on Friday.\n']);
  },

  async 'a command is approved in the conversation'() {
    model.replies.push({ calls: [['run_command', { command: 'wc -l src/cart.ts' }]] }, { text: 'Counted.' });
    await say('Count the lines');
    await view.getByText('Run this command?').waitFor();
    await inspect('command');
    await view.locator('.card .primary:enabled').waitFor();
    await box.press('Shift+Tab');
    assert.equal(await view.locator(':focus').innerText(), 'Approve');
    await page.keyboard.press('Enter');
    await replied('Counted.');
    assert.match(model.heard(), /13 src\/cart.ts/);
    assert(await box.evaluate((it) => it === document.activeElement));
  },

  async 'an unsaved buffer is not overwritten, even after an approval, until it is saved'() {
    const postpone = edit('notes.txt', 'Friday', 'Monday');
    model.replies.push(postpone, postpone, { text: 'Please save first.' });
    await say('Postpone it');
    await page.getByRole('tab', { name: 'notes.txt (proposed change)' }).waitFor();
    await openFile('notes.txt');
    await page.keyboard.type('Mine. ');
    await page.locator('.tab.dirty').waitFor();
    await button('Approve').click();
    await replied('Please save first.');
    assert.equal(await log.locator('.glimpse', { hasText: 'has unsaved changes' }).count(), 2);
    assert.equal(editor.read('notes.txt'), 'Ship on Friday.\n');
    await inspect('unsaved');

    await command('File: Save All Files');
    await page.locator('.tab.dirty').waitFor({ state: 'detached' });
    model.replies.push({ calls: [['read_file', { path: 'notes.txt' }]] }, postpone, { text: 'Postponed.' });
    await say('Saved');
    await button('Approve').click();
    await replied('Postponed.');
    assert.equal(editor.read('notes.txt'), 'Mine. Ship on Monday.\n');
  },

  async 'a diff leaves alone the file that is being typed in'() {
    const { until, open } = gate();
    model.replies.push({ ...edit('src/cart.ts', 'percent = 0', 'percent = 1'), until }, { text: 'Dropped.' });
    await say('Meanwhile');
    await openFile('notes.txt');
    await page.keyboard.type('Before ');
    await page.locator('.tab.dirty').waitFor();
    open();
    await diff.locator('.char-insert').first().waitFor();
    await page.keyboard.type('after ');
    await page.locator('.view-line', { hasText: /Before\safter/ }).waitFor();
    await command('File: Revert File');
    await button('Reject').click();
    await replied('Dropped.');
  },

  async 'a selection, a file and a diagnostic are added as context'() {
    await openFile('src/cart.ts');
    for (const key of ['Control+Home', 'ArrowDown', 'Shift+ArrowDown', 'Shift+ArrowDown', 'Control+Alt+;']) {
      await page.keyboard.press(key);
    }
    await button('Remove cart.ts:2-3').waitFor();

    await page.getByRole('treeitem', { name: 'notes.txt' }).click({ button: 'right' });
    await page.getByRole('menuitem', { name: 'Add File to prill' }).hover();
    await page.keyboard.press('Enter');
    await button('Remove notes.txt').waitFor();

    editor.write('prices.json', '{ "mug": twelve }\n');
    await openFile('prices.json');
    await page.locator('.squiggly-error').first().waitFor();
    await page.keyboard.press('F8');
    await page
      .locator('.editor-instance .codicon-light-bulb, .editor-instance .codicon-gutter-lightbulb')
      .first()
      .waitFor();
    await page.keyboard.press('Control+.');
    await page.locator('.action-widget', { hasText: 'Add Problem to prill' }).waitFor();
    await page.keyboard.press('Enter');
    await button('Remove prices.json:1').waitFor();
    await inspect('context');

    model.replies.push({ text: 'All three.' });
    await say('Explain');
    await replied('All three.');
    for (const part of [
      'lines=\\"2-3\\">\\n  price: number;\\n  quantity: number;\\n</',
      'Ship on Monday',
      'Value expected',
    ]) {
      assert(model.heard().includes(part), `${part} is not in ${model.heard()}`);
    }
  },

  async 'an @ in a selection attaches nothing'() {
    editor.write('quoted.txt', 'See @notes.txt for more.\n');
    await openFile('quoted.txt');
    await command('prill: Add Selection to prill');
    await button('Remove quoted.txt:1').waitFor();
    model.replies.push({ text: 'Only the line.' });
    await say('');
    await replied('Only the line.');
    assert.match(model.heard(), /See @notes.txt/);
    assert.doesNotMatch(model.heard(), /Ship on/);
    await log.locator('.chips', { hasText: 'quoted.txt:1' }).waitFor();
  },

  async 'a settings file is checked as it is typed'() {
    await command('prill: Open a Settings File');
    await page.getByRole('option', { name: 'Your settings' }).click();
    await page.locator('.monaco-editor.focused', { hasText: 'discovery' }).waitFor();
    await page.keyboard.press('Control+End');
    await page.keyboard.insertText('sandbx: {}');
    await page.locator('.squiggly-warning').first().waitFor();
    await page.keyboard.press('F8');
    await page.locator('.marker-widget', { hasText: /sandbx.*sandbox/ }).waitFor();
    await inspect('settings');
    assert.equal(editor.read(SETTINGS), prillSettings());
    await command('File: Revert File');
    await page.locator('.squiggly-warning').waitFor({ state: 'detached' });
    await command('View: Close All Editors');
  },

  async 'it is legible in the light, dark and high-contrast themes'() {
    const text = 'Like so:\n\n```ts\nfunction round(sum) {\n  return sum.toFixed(2) + "€"; // cents\n}\n```';
    model.replies.push({ text, ...edit('src/cart.ts', 'percent = 0', 'percent = 5') }, { text: 'Very well.' });
    await say('Round it');
    await diff.waitFor();
    const themes = {
      light: 'Light Modern',
      'high-contrast': 'Dark High Contrast',
      'high-contrast-light': 'Light High Contrast',
      dark: 'Dark Modern',
    };
    for (const [kind, theme] of Object.entries(themes)) {
      await say('/theme');
      await page.locator('.quick-input-box input').fill(theme);
      await page.locator('.quick-input-list .monaco-list-row', { hasText: theme }).first().click();
      await view.locator(`body[data-vscode-theme-kind="vscode-${kind}"]`).waitFor();
      await inspect(kind);
    }
    await button('Reject').click();
    await replied('Very well.');
    assert.equal(editor.read('src/cart.ts'), MENDED);
  },
});
