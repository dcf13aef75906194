// Wiring. No process starts until the view is shown or one of prill's settings files is opened.

import * as l10n from '@vscode/l10n';
import * as vscode from 'vscode';

import { act, type Parts } from './actions.ts';
import { EditorContext } from './context.ts';
import { Diffs, SCHEME } from './diffs.ts';
import { Draft } from './draft.ts';
import { messageOf } from './failure.ts';
import { Launcher } from './launcher.ts';
import { Session } from './session.ts';
import { SettingsFiles } from './settings.ts';
import { onUnsavedChange } from './unsaved.ts';
import { VIEW, View } from './view.ts';

let running: { close(): Promise<void> }[] = [];

export function activate({ extensionUri, workspaceState, subscriptions }: vscode.ExtensionContext): void {
  l10n.config({ contents: vscode.l10n.bundle ?? {} });
  const log = vscode.window.createOutputChannel('prill', { log: true });
  const launcher = new Launcher(extensionUri, log);
  const settings = new SettingsFiles(launcher, log);
  const session = new Session(launcher, workspaceState);
  const draft = new Draft(session, workspaceState);
  const diffs = new Diffs(session);
  const view = new View(extensionUri, session, draft);
  const context = new EditorContext(session, draft);
  const parts = { session, draft, diffs, view, context };
  running = [session, settings];

  const retry = () => session.phase.name === 'halted' && void session.restart();
  const commands = {
    ...conversationCommands(parts),
    openSettings: () => settings.open(),
    restart: () => Promise.all([session.restart(), settings.close()]),
    showLog: () => log.show(),
  };
  subscriptions.push(
    log,
    settings.watch(),
    onUnsavedChange(() => session.tellUnsaved()),
    view.onMessage((message) => act(message, parts).catch((error) => session.notice('error', messageOf(error)))),
    vscode.window.registerWebviewViewProvider(VIEW, view, { webviewOptions: { retainContextWhenHidden: true } }),
    vscode.window.onDidChangeTextEditorSelection((change) => diffs.noteKeys(change)),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, diffs),
    vscode.languages.registerCodeActionsProvider([{ scheme: 'file' }, { scheme: 'untitled' }], context, {
      providedCodeActionKinds: [vscode.CodeActionKind.QuickFix],
    }),
    vscode.workspace.onDidGrantWorkspaceTrust(retry),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration('prill') && retry()),
    ...Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`prill.${name}`, run)),
  );
  void diffs.closeAnswered();
}

export async function deactivate(): Promise<void> {
  await Promise.all(running.map((part) => part.close()));
}

function conversationCommands({ session, diffs, view, context }: Parts) {
  const slash = (line: string) => async () => {
    await Promise.all([view.focus(), session.start()]);
    await session.send({ type: 'command', line });
  };
  const uriOf = (argument: unknown) => (argument instanceof vscode.Uri ? argument : undefined);
  return {
    open: () => view.focus(),
    new: slash('/new'),
    history: slash('/resume'),
    model: slash('/model'),
    connect: slash('/connect'),
    stop: () => session.send({ type: 'cancel' }),
    approve: (target: unknown) => diffs.decide('allow', uriOf(target)),
    reject: (target: unknown) => diffs.decide('refuse', uriOf(target)),
    /** The Explorer passes all that is selected, and a tab its group. */
    async addFile(target: unknown, selected: unknown) {
      const targets: unknown[] = Array.isArray(selected) && selected.length > 0 ? selected : [target];
      for (const each of targets) {
        const uri = uriOf(each) ?? vscode.window.activeTextEditor?.document.uri;
        if (uri) await context.addFile(uri);
      }
      await view.focus();
    },
    async addSelection() {
      if (vscode.window.activeTextEditor) context.addSelections(vscode.window.activeTextEditor);
      await view.focus();
    },
    async addProblems(document = vscode.window.activeTextEditor?.document, chosen?: vscode.Diagnostic[]) {
      if (document) context.addProblems(document, chosen ?? vscode.languages.getDiagnostics(document.uri));
      await view.focus();
    },
  };
}
