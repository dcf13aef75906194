// A small history to mine, and what the scripted models do on its tasks.

import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** A commit makes each print its own name. */
export const WORDS = ['amber', 'birch', 'cedar', 'delta', 'ember', 'fjord'];
export const TEST_COMMAND = 'sh tests/all.sh';
/** What `hasty` gets wrong. */
export const HARD = 'cedar';
/** Each of two models tries each task. */
const ATTEMPTS = 2 * WORDS.length;
const begun = new Set();

/**
 * @param {{ cwd: string, write: (path: string, content: string) => void }} project
 * @param {string} markup For a subject, and for the tests to print.
 */
export function writeHistory({ cwd, write }, markup) {
  const env = { PATH: process.env.PATH, HOME: dirname(cwd), GIT_CONFIG_NOSYSTEM: '1' };
  const author = ['-c', 'user.name=A', '-c', 'user.email=a@example.com'];
  const git = (/** @type {string[]} */ ...words) => execFileSync('git', [...author, ...words], { cwd, env });
  /** @type {(subject: string, files: Record<string, string>) => void} */
  function commit(subject, files) {
    for (const [path, content] of Object.entries(files)) write(path, content);
    git('add', ...Object.keys(files));
    git('commit', '--quiet', '--message', subject);
  }
  rmSync(join(cwd, '.git'), { recursive: true });
  git('init', '--quiet');
  commit('Start', {
    'tests/all.sh': `echo '${markup}'\nfor test in tests/test_*.sh; do sh "$test" || exit; echo "$test passed"; done\n`,
    ...Object.fromEntries(WORDS.map((word) => [`${word}.sh`, 'echo nothing\n'])),
  });
  for (const word of WORDS) {
    commit(`Make ${word}.sh print its name${word === HARD ? `, not ${markup}` : ''}`, {
      [`${word}.sh`]: `echo ${word}\n`,
      [`tests/test_${word}.sh`]: `test "$(sh ${word}.sh)" = ${word}\n`,
    });
  }
  commit('Explain it', { 'README.md': 'Each script prints its name.\n' });
}

/**
 * A model reads the file, writes it, and says so. `careful` uses ten times the tokens of `hasty`.
 * @param {{ model: string, messages: { role: string }[] }} request
 * @param {string} markup
 */
export function attempt({ model, messages }, markup) {
  const word = /Make (\w+)\.sh/.exec(JSON.stringify(messages.filter(({ role }) => role === 'user')))?.[1];
  const path = `${word}.sh`;
  const content = `# ${markup}\necho ${model === 'hasty' && word === HARD ? 'wrong' : word}\n`;
  const calls = [
    { name: 'read_file', arguments: JSON.stringify({ path }) },
    { name: 'write_file', arguments: JSON.stringify({ path, content }) },
  ];
  const round = messages.filter(({ role }) => role === 'tool').length;
  const call = calls[round] && { index: 0, id: `call_${round}`, type: 'function', function: calls[round] };
  return {
    delta: call ? { tool_calls: [call] } : { content: `It prints its name now. ${markup}` },
    usage: { prompt_tokens: model === 'careful' ? 9000 : 900, completion_tokens: 20 },
    isLast: word !== undefined && begun.add(`${model} ${word}`).size === ATTEMPTS,
  };
}
