import { homedir } from 'node:os';

import { t } from '@vscode/l10n';
import * as vscode from 'vscode';

import { Connection, type Listener } from './connection.ts';
import { Failure } from './failure.ts';
import { findProgram } from './program.ts';

/** Starts prill for this window, as the user's settings say. */
export class Launcher {
  constructor(
    private readonly extension: vscode.Uri,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  get folder(): vscode.Uri | undefined {
    return vscode.workspace.workspaceFolders?.[0]?.uri;
  }

  async connect(listener: Omit<Listener, 'log'>): Promise<Connection> {
    if (!this.folder) throw new Failure(t('Open a folder for prill to work in.'), ['openFolder']);
    if (!vscode.workspace.isTrusted) {
      throw new Failure(t('prill edits files and runs commands, so it waits until you trust this workspace.'), [
        'manageTrust',
      ]);
    }
    if (process.platform === 'win32') {
      throw new Failure(t('prill runs on Linux and macOS. Reopen this folder in WSL.'), []);
    }
    // Both have the scope `machine`, so the editor ignores a workspace's values for them.
    const settings = vscode.workspace.getConfiguration('prill');
    const [setting, options] = [settings.get<unknown>('path') ?? '', settings.get<unknown>('arguments') ?? []];
    if (typeof setting !== 'string' || !isTexts(options)) {
      throw new Failure(t('prill.path must be a string, and prill.arguments a list of strings.'), ['choosePath']);
    }
    const program = await findProgram({
      setting: setting.trim(),
      bundled: vscode.Uri.joinPath(this.extension, 'bin', 'prill').fsPath,
      home: homedir(),
      searchPath: process.env.PATH ?? '',
    });
    const log = (line: string) => this.log.info(line);
    return Connection.open({ program, options, cwd: this.folder.fsPath }, { ...listener, log });
  }
}

function isTexts(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === 'string');
}
