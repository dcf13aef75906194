// prill's own settings files: opening them, and checking them as they are typed.

import { basename, dirname, join, resolve } from 'node:path';

import { t } from '@vscode/l10n';
import * as vscode from 'vscode';

import type { Methods, Problem } from '../shared/protocol.ts';
import type { Connection } from './connection.ts';
import { messageOf } from './failure.ts';
import type { Launcher } from './launcher.ts';

const PAUSE_MS = 300;

/** It has a process of its own, with no session, which runs only while a settings file is open. */
export class SettingsFiles {
  private readonly diagnostics = vscode.languages.createDiagnosticCollection('prill');
  private readonly timers = new Map<vscode.TextDocument, NodeJS.Timeout>();
  private connection?: Promise<Connection>;

  constructor(
    private readonly launcher: Launcher,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  watch(): vscode.Disposable {
    const checkAll = () => vscode.workspace.textDocuments.forEach((document) => this.schedule(document));
    checkAll();
    return vscode.Disposable.from(
      this.diagnostics,
      vscode.workspace.onDidOpenTextDocument((document) => this.schedule(document)),
      vscode.workspace.onDidChangeTextDocument(({ document }) => this.schedule(document)),
      // One file's problems can depend on the other.
      vscode.workspace.onDidSaveTextDocument((document) => isSettings(document) && checkAll()),
      vscode.workspace.onDidGrantWorkspaceTrust(checkAll),
      vscode.workspace.onDidCloseTextDocument((document) => this.forget(document)),
    );
  }

  async open(): Promise<void> {
    const { files } = await this.request({});
    const picked = await vscode.window.showQuickPick([
      { label: t('Your settings'), description: files.user },
      { label: t('Settings of this project'), description: files.project },
    ]);
    if (picked) {
      const uri = vscode.Uri.file(picked.description);
      await vscode.workspace.fs.stat(uri).then(undefined, () => vscode.workspace.fs.writeFile(uri, new Uint8Array()));
      await vscode.commands.executeCommand('vscode.open', uri);
    } else if (this.timers.size === 0) await this.close();
  }

  async close(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    await connection?.then((open) => open.close()).catch(() => undefined);
  }

  private schedule(document: vscode.TextDocument): void {
    if (!isSettings(document)) return;
    clearTimeout(this.timers.get(document));
    const check = () => void this.check(document).catch((error) => this.log.warn(messageOf(error)));
    this.timers.set(document, setTimeout(check, PAUSE_MS));
  }

  private forget(document: vscode.TextDocument): void {
    clearTimeout(this.timers.get(document));
    if (!this.timers.delete(document)) return;
    this.diagnostics.delete(document.uri);
    if (this.timers.size === 0) void this.close();
  }

  private async check(document: vscode.TextDocument): Promise<void> {
    const { version, uri } = document;
    const { problems } = await this.request({ buffer: { path: uri.fsPath, text: document.getText() } });
    if (document.isClosed || document.version !== version) return;
    const own = problems.filter(({ origin }) => origin === uri.fsPath);
    this.diagnostics.set(
      uri,
      own.map((problem) => diagnostic(problem, document)),
    );
  }

  private async request(params: Methods['settings/check']['params']) {
    const died = () => (this.connection = undefined);
    this.connection ??= this.launcher.connect({ event() {}, sessionClosed() {}, died }).catch((error) => {
      died();
      throw error;
    });
    return (await this.connection).request('settings/check', params);
  }
}

function isSettings({ uri }: vscode.TextDocument): boolean {
  if (uri.scheme !== 'file') return false;
  const home = process.env.PRILL_HOME;
  const isInProject = basename(uri.fsPath) === 'config.yaml' && basename(dirname(uri.fsPath)) === '.prill';
  return isInProject || (!!home && uri.fsPath === join(resolve(home), 'config.yaml'));
}

function diagnostic({ severity, line, message }: Problem, document: vscode.TextDocument): vscode.Diagnostic {
  const at = document.lineAt(Math.max(0, Math.min((line ?? 1) - 1, document.lineCount - 1)));
  const range = at.range.with(at.range.start.with({ character: at.firstNonWhitespaceCharacterIndex }));
  const level = severity === 'error' ? vscode.DiagnosticSeverity.Error : vscode.DiagnosticSeverity.Warning;
  return Object.assign(new vscode.Diagnostic(range, message, level), { source: 'prill' });
}
