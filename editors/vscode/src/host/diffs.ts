// Shows a change that waits for approval in the editor's own diff editor, read-only.

import { t } from '@vscode/l10n';
import * as vscode from 'vscode';

import { baseName } from '../shared/attachments.ts';
import type { Preview } from '../shared/messages.ts';
import { Pause } from './pause.ts';
import type { Session } from './session.ts';

export const SCHEME = 'prill-change';
const STILL_EDITING_MS = 5000;

interface Change {
  id: number;
  preview: Preview;
}

export class Diffs implements vscode.TextDocumentContentProvider {
  /** By a key that is never used again, as an approval's id is after a restart. */
  private shown = new Map<string, Change>();
  private offered?: Preview;
  private lastKeyMs = 0;
  private readonly pause = new Pause();

  constructor(private readonly session: Session) {
    session.onChange(() => this.follow());
  }

  noteKeys({ kind, textEditor }: vscode.TextEditorSelectionChangeEvent): void {
    const isTyped = kind === vscode.TextEditorSelectionChangeKind.Keyboard;
    if (isTyped && textEditor.document.uri.scheme !== SCHEME) this.lastKeyMs = Date.now();
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    const preview = this.changeAt(uri)?.preview;
    return (uri.query.endsWith('before') ? preview?.before : preview?.after) ?? '';
  }

  async show(id: number, preserveFocus: boolean): Promise<void> {
    const preview = this.session.preview(id);
    if (!preview) return;
    const key = [...this.shown].find(([, change]) => change.preview === preview)?.[0] ?? crypto.randomUUID();
    this.shown.set(key, { id, preview });
    const side = (name: string) => vscode.Uri.from({ scheme: SCHEME, path: preview.path, query: `${key}.${name}` });
    this.pause.begin();
    await vscode.commands.executeCommand('vscode.diff', side('before'), side('after'), title(preview), {
      preserveFocus,
      preview: false,
      viewColumn: preserveFocus && this.isUserEditing() ? vscode.ViewColumn.Beside : vscode.ViewColumn.Active,
    });
    this.pause.begin();
    // It may have been answered while it opened.
    await this.closeAnswered();
  }

  /** Only ever about the diff that the user is looking at. */
  decide(answer: 'allow' | 'refuse', uri?: vscode.Uri): void {
    if (answer === 'allow' && !this.pause.admits()) return;
    const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
    const target = uri ?? (input instanceof vscode.TabInputTextDiff ? input.modified : undefined);
    const change = target && this.changeAt(target);
    if (change) this.session.decide(change.id, { answer });
  }

  /** Also those that the editor restored from the last window. */
  async closeAnswered(): Promise<void> {
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const answered = tabs.filter(
      ({ input }) =>
        input instanceof vscode.TabInputTextDiff && input.modified.scheme === SCHEME && !this.changeAt(input.modified),
    );
    // A tab that is closing already is no longer found.
    if (answered.length > 0) await vscode.window.tabGroups.close(answered, true).then(undefined, () => undefined);
  }

  /** A diff that covered their file would take their keys, and Ctrl+Enter would approve it. */
  private isUserEditing(): boolean {
    const { activeTab } = vscode.window.tabGroups.activeTabGroup;
    return !!activeTab && (activeTab.isDirty || Date.now() - this.lastKeyMs < STILL_EDITING_MS);
  }

  private follow(): void {
    const answered = [...this.shown].filter(([, { id, preview }]) => this.session.preview(id) !== preview);
    for (const [key] of answered) this.shown.delete(key);
    if (answered.length > 0) void this.closeAnswered();

    const first = this.session.transcript.asked[0];
    const preview = first && this.session.preview(first.id);
    const isNew = preview && preview !== this.offered;
    this.offered = preview;
    if (isNew && vscode.workspace.getConfiguration('prill').get('openDiffAutomatically'))
      void this.show(first.id, true);
  }

  private changeAt(uri: vscode.Uri): Change | undefined {
    return uri.scheme === SCHEME ? this.shown.get(uri.query.split('.')[0] ?? '') : undefined;
  }
}

function title({ path, before, after }: Preview): string {
  const name = baseName(path);
  if (before == null) return t('{0} (proposed file)', name);
  return after == null ? t('{0} (proposed deletion)', name) : t('{0} (proposed change)', name);
}
