// Finding and starting prill, with shell scripts for the programs that are not a working one.

import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { after, test } from 'node:test';

import manifest from '../package.json' with { type: 'json' };
import { Connection, type Listener } from '../src/host/connection.ts';
import { findProgram } from '../src/host/program.ts';

const home = mkdtempSync(join(tmpdir(), 'programs.'));
after(() => rmSync(home, { recursive: true }));

function script(name: string, body = '', mode = 0o755): string {
  mkdirSync(dirname(join(home, name)), { recursive: true });
  writeFileSync(join(home, name), `#!/bin/sh\n${body}\n`, { mode });
  return join(home, name);
}

const answers = (reply: object) => `read -r line; echo '${JSON.stringify({ jsonrpc: '2.0', id: 1, ...reply })}'`;
const GREETS = answers({ result: { version: 1, prill: '9', max_message_bytes: 1 << 20 } });
const DEAF: Listener = { event() {}, sessionClosed() {}, died() {}, log() {} };
const open = (name: string, body: string, listener = DEAF) =>
  Connection.open({ program: script(name, body), options: [], cwd: home }, listener);

test('the setting comes first, then the packaged binary, then PATH', async () => {
  const [chosen, bundled, onPath] = [script('chosen'), script('bundled', '', 0o644), script('path/prill')];
  const places = { setting: '~/chosen', bundled, home, searchPath: dirname(onPath) };
  assert.equal(await findProgram(places), chosen);
  assert.equal(await findProgram({ ...places, setting: '' }), bundled);
  assert.equal(await findProgram({ ...places, setting: '', bundled: join(home, 'none') }), onPath);
  await assert.rejects(findProgram({ ...places, setting: home }), /There is no program at/);
});

test('a workspace cannot choose the program', async () => {
  const near = relative('.', script('near/prill'));
  const places = { setting: '', bundled: join(home, 'none'), home, searchPath: dirname(near) };
  await assert.rejects(findProgram(places), /prill was not found/);
  await assert.rejects(findProgram({ ...places, setting: near }), /must be an absolute path/);
  const { properties } = manifest.contributes.configuration;
  assert.deepEqual([properties['prill.path'].scope, properties['prill.arguments'].scope], ['machine', 'machine']);
});

test('a prill of another version says which side to update', async () => {
  const serves = (version: number) =>
    `${answers({ error: { code: -32003, message: 'No.', data: { versions: [version] } } })}; cat`;
  await assert.rejects(
    open('before', `echo "error: unexpected argument '$1' found" >&2; exit 2`),
    /too old.*Update prill/,
  );
  await assert.rejects(open('older', serves(0)), /too old.*Update prill/);
  await assert.rejects(open('newer', serves(2)), /too new.*Update the extension/);
});

test('a death fails the open request, and gives the last words', async () => {
  const deaths: string[] = [];
  const body = `echo noise; echo null; ${GREETS}; read -r line; echo panicked >&2; exit 101`;
  const connection = await open('dies', body, { ...DEAF, died: ({ message }) => deaths.push(message) });
  await assert.rejects(connection.send({ type: 'cancel' }), { message: /exit code 101/, detail: 'panicked' });
  assert.deepEqual(deaths, ['prill ended with exit code 101.']);
});

test('an oversized message is refused unsent, and closing is no death', async () => {
  const connection = await open('quiet', `${GREETS}; ! read -r line`, { ...DEAF, died: () => assert.fail() });
  await assert.rejects(connection.send({ type: 'command', line: 'a'.repeat(1 << 20) }), /more than the 1 MiB/);
  await connection.close();
  await assert.rejects(connection.send({ type: 'cancel' }), /exit code 0/);
});
