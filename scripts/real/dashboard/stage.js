// A real prill in a scratch project, and a browser that can reach only this machine.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';

import { chromium } from 'playwright-core';

export const SETTINGS = '../.prill/config.yaml';

export function openBrowser() {
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath: process.env.CHROMIUM, args });
}

/** @param {number[]} [ports] The only ones that prill may look for servers on. */
export function makeProject(ports = []) {
  const home = mkdtempSync(join(tmpdir(), 'dashboard.'));
  const cwd = join(home, 'project');
  /** @type {(path: string, content: unknown) => void} */
  const write = (path, content) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), typeof content === 'string' ? content : JSON.stringify(content));
  };
  const read = (/** @type {string} */ path) => readFileSync(join(cwd, path), 'utf8');
  write('.git/HEAD', '');
  write(SETTINGS, `discovery:\n  ports: [${ports}]\nretry:\n  max_attempts: 1\n`);

  async function serve() {
    const child = spawn(process.env.PRILL_BIN ?? 'prill', ['bench', '--port', '0', '--no-open', '--json'], {
      cwd,
      env: { HOME: home, PATH: process.env.PATH, AWS_EC2_METADATA_DISABLED: 'true' },
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const ended = once(child, 'exit');
    const stop = () => (child.kill(), ended);
    process.on('exit', stop);
    for await (const line of createInterface(child.stdout)) {
      const link = new URL(JSON.parse(line).url);
      return { link: link.href, origin: link.origin, token: link.searchParams.get('key') ?? '', stop };
    }
    throw new Error('prill bench ended without printing its link.');
  }

  return { cwd, write, read, serve };
}
