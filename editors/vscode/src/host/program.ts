// Which prill to run. Nothing is looked up relative to the workspace, which could otherwise supply the program.

import { constants } from 'node:fs';
import { access, chmod, stat } from 'node:fs/promises';
import { delimiter, isAbsolute, join } from 'node:path';

import { t } from '@vscode/l10n';

import { Failure } from './failure.ts';

export interface Places {
  setting: string;
  /** Where a platform package has its binary. */
  bundled: string;
  home: string;
  searchPath: string;
}

export async function findProgram({ setting, bundled, home, searchPath }: Places): Promise<string> {
  const missing = (cause: string) => new Failure(cause, ['choosePath', 'restart']);
  if (setting) {
    const path = setting.startsWith('~/') ? join(home, setting.slice(2)) : setting;
    if (!isAbsolute(path)) throw missing(t('The setting prill.path must be an absolute path, not {0}.', setting));
    if (await isProgram(path)) return path;
    throw missing(t('There is no program at {0}. Correct the setting prill.path, or clear it.', path));
  }
  // Some ways of copying an extension drop the mode.
  if (!(await isProgram(bundled))) await chmod(bundled, 0o755).catch(() => undefined);
  const folders = [...searchPath.split(delimiter).filter((folder) => isAbsolute(folder)), join(home, '.cargo/bin')];
  for (const path of [bundled, ...folders.map((folder) => join(folder, 'prill'))]) {
    if (await isProgram(path)) return path;
  }
  throw missing(t('prill was not found on this machine. Install it, or say where it is in the setting prill.path.'));
}

async function isProgram(path: string): Promise<boolean> {
  try {
    await access(path, constants.X_OK);
    return (await stat(path)).isFile();
  } catch {
    return false;
  }
}
