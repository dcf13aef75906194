// A real code-server with the packaged extension installed, in a home and a project of its own.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';

import { KEY } from './model.js';

export const SETTINGS = '../.prill/config.yaml';
const EDITOR_SETTINGS = '../data/User/settings.json';
export const MACHINE_SETTINGS = '../data/Machine/settings.json';

export const CART = `export interface Line {
  price: number;
  quantity: number;
}

/** The sum of the lines, less a discount. */
export function total(lines: Line[], percent = 0) {
  let sum = 0;
  for (const line of lines) {
    sum += line.price;
  }
  return sum * (1 - percent / 100);
}
`;

const QUIET_EDITOR = {
  'telemetry.telemetryLevel': 'off',
  'update.mode': 'none',
  'extensions.autoCheckUpdates': false,
  'extensions.autoUpdate': false,
  'extensions.ignoreRecommendations': true,
  'typescript.disableAutomaticTypeAcquisition': true,
  'chat.disableAIFeatures': true,
  'workbench.enableExperiments': false,
  'workbench.startupEditor': 'none',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'workbench.colorTheme': 'Dark Modern',
  'remote.autoForwardPorts': false,
  'security.workspace.trust.startupPrompt': 'never',
  'editor.minimap.enabled': false,
  'diffEditor.renderSideBySide': false,
  'diffEditor.renderOverviewRuler': false,
  'files.autoSave': 'off',
  'git.enabled': false,
};

/** @param {string} [modelUrl] Without it, no model is set up. */
export function prillSettings(modelUrl) {
  const app = modelUrl
    ? `  provider: compatible\n  base_url: ${modelUrl}\n  api_key: ${KEY}\n  model: scripted-large\n  price: {input: 3, output: 15}\n`
    : '';
  return `discovery:\n  ports: []\nretry:\n  max_attempts: 1\nlsp:\n  enabled: false\napproval:\n  default_mode: require_approval\napp:\n  support_modal: [text, image]\n${app}`;
}

/** @param {{ modelUrl?: string, isTrusted?: boolean, locale?: string }} wanted */
export async function startEditor({ modelUrl, isTrusted = false, locale }) {
  const home = mkdtempSync(join(tmpdir(), 'vscode.'));
  const cwd = join(home, 'shop');
  /** @type {(path: string, content: unknown) => void} */
  const write = (path, content) => {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), typeof content === 'string' ? content : JSON.stringify(content));
  };
  const read = (/** @type {string} */ path) => readFileSync(join(cwd, path), 'utf8');
  write('.git/HEAD', '');
  write('src/cart.ts', CART);
  write('notes.txt', 'Ship on Friday.\n');
  write(SETTINGS, prillSettings(modelUrl));
  write(EDITOR_SETTINGS, QUIET_EDITOR);

  const { CODE_SERVER = '', VSIX = '' } = process.env;
  const node = join(CODE_SERVER, 'bin/node');
  const places = ['--user-data-dir', join(home, 'data'), '--extensions-dir', join(home, 'extensions')];
  const program = [join(CODE_SERVER, 'share/code-server/out/node/entry.js'), ...places];
  const env = { HOME: home, PATH: '/usr/bin:/bin', EXTENSIONS_GALLERY: '{}', AWS_EC2_METADATA_DISABLED: 'true' };
  if (locale) addLanguage(locale, home, write);
  execFileSync(node, [...program, '--install-extension', VSIX], { env });

  const options = [
    '--auth=none',
    '--bind-addr=127.0.0.1:0',
    '--disable-telemetry',
    '--disable-update-check',
    '--disable-proxy',
  ];
  if (isTrusted) options.push('--disable-workspace-trust');
  if (locale) options.push(`--locale=${locale}`);
  const child = spawn(node, [...program, ...options], { env, stdio: ['ignore', 'pipe', 'ignore'] });
  const ended = once(child, 'exit');
  const stop = () => (child.kill(), ended);
  for await (const line of createInterface(child.stdout)) {
    const [origin] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
    if (!origin) continue;
    child.stdout.resume();
    return { link: `${origin}/?folder=${cwd}`, origin, home, cwd, write, read, stop };
  }
  throw new Error('code-server ended without printing its address.');
}

/**
 * The editor takes a language only if it has a pack for it. An empty one leaves its own words in English.
 * @param {string} locale
 * @param {string} home
 * @param {(path: string, content: unknown) => void} write
 */
function addLanguage(locale, home, write) {
  const pack = 'extensions/test.language-1.0.0';
  const localizations = [{ languageId: locale, translations: [{ id: 'vscode', path: 'main.i18n.json' }] }];
  const manifest = { publisher: 'test', name: 'language', version: '1.0.0', engines: { vscode: '*' } };
  write(`../${pack}/package.json`, { ...manifest, contributes: { localizations } });
  write(`../${pack}/main.i18n.json`, { contents: {} });
  const extensions = [{ extensionIdentifier: { id: 'test.language' }, version: '1.0.0' }];
  const translations = { vscode: join(home, pack, 'main.i18n.json') };
  write('../data/languagepacks.json', { [locale]: { hash: 'empty', label: locale, extensions, translations } });
}
