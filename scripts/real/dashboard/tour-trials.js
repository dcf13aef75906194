// From a repository's history to a new default model, all in the page. The trials are real, and sealed.

import assert from 'node:assert/strict';

import { finders } from './finding.js';
import { HARD, TEST_COMMAND, writeHistory } from './history.js';
import { inspect } from './inspect.js';
import { MARKUP } from './model.js';

/**
 * It needs the provider `lab`, which the tour has saved by now.
 * @param {typeof import('./suite.js').stage} stage
 * @returns {Record<string, () => Promise<unknown>>}
 */
export function trialsTour({ page, project, keyed }) {
  const { button, link, heading, field, see, row, tick, go } = finders(page);
  const attempts = () => keyed.requests.filter(({ body }) => body.includes('print its name')).length;

  async function estimate() {
    await link('New trials').click();
    const lab = page.getByRole('group', { name: 'lab' });
    for (const name of [/^careful/, /^hasty/]) await lab.getByRole('checkbox', { name }).click();
    assert.equal(await page.getByRole('checkbox', { name: /^careful/ }).count(), 1, 'only lab has a name');
    await see('2 contenders on 6 tasks: 12 trials');
    await button('Estimate the cost').click();
    await heading('Before it starts');
  }

  return {
    async 'tasks: mining says why it cannot start, and then what became of each commit'() {
      writeHistory(project, MARKUP);
      await go('Trials');
      await link('See the tasks').click();
      await tick(/A model writes/);
      await button('Start mining').click();
      await heading('Failed');
      await see('no Rust, Python, JavaScript or Go project');
      await link('See the tasks').click();
      await tick(/A model writes/);
      await field('Test command').fill(TEST_COMMAND);
      await button('Start mining').click();
      await see('6 tasks from 8 commits, of which 6 changed both code and tests');
      await row('Explain it').getByText('it changes no code').waitFor();
      await inspect(page, 'mining');
      await link('See the tasks').click();
      await button(new RegExp(`^Make ${HARD}`)).click();
      await page.locator('.verbatim', { hasText: MARKUP }).waitFor();
      await inspect(page, 'tasks');
    },

    async 'trials: the estimate comes first, and the live grid survives a reload and stops'() {
      await estimate();
      await see('12 trials to run');
      assert.equal(attempts(), 0);
      await button('Start').click();
      await see('11 of 12 trials done');
      await page.reload();
      await see('11 of 12 trials done');
      await page.getByLabel(/attempt 1: working$/).waitFor();
      assert.equal(await page.getByRole('link', { name: /attempt 1: (passed|failed)$/ }).count(), 11);
      await inspect(page, 'live-trials');
      await button('Stop').click();
      await heading('Stopped');
      await link('See the standings').click();
      await see('it takes at least 1 more');
    },

    async 'trials: starting them again runs only the one that is missing'() {
      keyed.gate.isOpen = true;
      await estimate();
      await see('1 trial to run');
      await button('Start').click();
      await heading('Finished');
      await see('1 of 1 trial done, and 11 from before');
      await link('New trials').click();
      await page.getByRole('group', { name: 'lab' }).waitFor();
      await inspect(page, 'new-trials');
    },

    async 'trials: the standings give a pick, which becomes the project’s default'() {
      await go('Trials');
      await see('Pick lab/hasty: it is the cheapest that is not detectably worse than the best, lab/careful.');
      await see('not settled');
      assert.match(await row('lab/hasty').innerText(), /83%.*6\/6.*\$0\.011/s);
      await inspect(page, 'trials');
      await button('Use it in this project').click();
      await button('Write the settings').click();
      await heading('It is this project’s default');
      assert.match(project.read('.prill/config.yaml'), /hasty/);
      await page.keyboard.press('Escape');
    },

    async 'trials: one shows its transcript, diff and test output, and markup stays text'() {
      await link(new RegExp(`${HARD}.*, lab/hasty, attempt 1: failed$`)).click();
      await heading('write_file');
      await see(`It prints its name now. ${MARKUP}`);
      await inspect(page, 'transcript');
      await button('Test output').click();
      await page.locator('.verbatim', { hasText: MARKUP }).getByText('test_birch.sh passed').waitFor();
      await button('Diff').click();
      await page.reload();
      await see('+echo wrong');
      assert.deepEqual(await page.locator('.added').allTextContents(), [`+# ${MARKUP}\n`, '+echo wrong\n']);
      await inspect(page, 'diff');
    },
  };
}
