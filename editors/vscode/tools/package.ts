// Bundles the extension, and packages it as a .vsix: for every platform, or for one with prill inside.

import { chmod, cp, mkdir, mkdtemp, open, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';

import { createVSIX } from '@vscode/vsce';
import { build } from 'esbuild';

import manifest from '../package.json' with { type: 'json' };

/** What each target's programs start with, in hex: the ELF or Mach-O header up to the processor. */
const [ELF_X64, ELF_ARM64] = [/^7f454c46.{28}3e00/, /^7f454c46.{28}b700/];
const HEADERS: Record<string, RegExp> = {
  'linux-x64': ELF_X64,
  'linux-arm64': ELF_ARM64,
  'alpine-x64': ELF_X64,
  'alpine-arm64': ELF_ARM64,
  'darwin-x64': /^(cffaedfe07000001|cafebabe)/,
  'darwin-arm64': /^(cffaedfe0c000001|cafebabe)/,
};
const COPIED = ['l10n', 'media', 'package.nls.json', 'package.nls.zh-cn.json', 'README.md'];

/** npm runs a script in the package's folder, not the caller's. */
const fromCaller = (path: string) => resolve(process.env.INIT_CWD ?? '.', path);

async function bundle(stage: string): Promise<void> {
  const shared = { bundle: true, minify: true, metafile: true, outdir: join(stage, 'dist') } as const;
  const built = await Promise.all([
    build({
      ...shared,
      entryPoints: ['src/host/extension.ts'],
      outExtension: { '.js': '.cjs' },
      platform: 'node',
      external: ['vscode'],
    }),
    build({ ...shared, entryPoints: { webview: 'src/webview/main.tsx' }, loader: { '.ttf': 'file' } }),
  ]);
  const inputs = built.flatMap(({ metafile }) => Object.keys(metafile.inputs));
  const libraries = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = await Promise.all([...libraries].sort().map(notice));
  await writeFile(join(stage, 'NOTICE.txt'), notices.join('\n\n'));
}

async function notice(folder: string): Promise<string> {
  const read = (name: string) => readFile(join(folder, name), 'utf8');
  const { name, version, license } = JSON.parse(await read('package.json')) as Record<string, string>;
  const texts = (await readdir(folder)).filter((file) => /^licen[cs]e/i.test(file)).map(read);
  return [`== ${name} ${version} (${license})`, ...(await Promise.all(texts))].join('\n\n');
}

async function addBinary(stage: string, target: string, binary: string): Promise<void> {
  const header = HEADERS[target];
  if (!header) throw new Error(`prill has no target ${target}; choose one of ${Object.keys(HEADERS).join(', ')}.`);
  const file = await open(binary);
  const { buffer } = await file.read(Buffer.alloc(20)).finally(() => file.close());
  if (!header.test(buffer.toString('hex'))) throw new Error(`${binary} is not a program for ${target}; build one.`);
  await mkdir(join(stage, 'bin'));
  await cp(binary, join(stage, 'bin/prill'), { dereference: true });
  await chmod(join(stage, 'bin/prill'), 0o755);
}

async function pack(stage: string): Promise<void> {
  const text = { type: 'string' } as const;
  const { target, binary, out } = parseArgs({ options: { target: text, binary: text, out: text } }).values;
  if (!target !== !binary) throw new Error('A platform package needs both --target and --binary.');
  if (target && binary) await addBinary(stage, target, fromCaller(binary));
  await bundle(stage);
  for (const name of COPIED) await cp(name, join(stage, name), { recursive: true });
  await cp('../../LICENSE', join(stage, 'LICENSE'));
  const shipped = { ...manifest, scripts: undefined, devDependencies: undefined, prettier: undefined };
  await writeFile(join(stage, 'package.json'), JSON.stringify(shipped, null, 2));
  await writeFile(join(stage, '.vscodeignore'), '');
  const name = ['prill', target, manifest.version].filter(Boolean).join('-');
  const packagePath = out ? fromCaller(out) : resolve(`${name}.vsix`);
  await createVSIX({ cwd: stage, packagePath, target, dependencies: false, allowMissingRepository: true });
}

const stage = await mkdtemp(join(tmpdir(), 'prill-vsix.'));
try {
  await pack(stage);
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
} finally {
  await rm(stage, { recursive: true });
}
