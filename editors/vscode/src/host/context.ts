// Adds a file, a selection or a diagnostic to the draft.

import { t } from '@vscode/l10n';
import * as vscode from 'vscode';

import { canMention, excerpt } from '../shared/attachments.ts';
import type { Draft } from './draft.ts';
import type { Session } from './session.ts';
import { attachmentFor } from './uploads.ts';

/** As much as prill attaches of a file. */
const MAX_EXCERPT_BYTES = 48 << 10;
const LINES_AROUND_PROBLEM = 3;
const MAX_LINE_CHARS = 500;
const SEVERITIES = ['error', 'warning', 'information', 'hint'];

export class EditorContext implements vscode.CodeActionProvider {
  constructor(
    private readonly session: Session,
    private readonly draft: Draft,
  ) {}

  /** prill reads a saved file itself. What only the editor has goes as text. */
  async addFile(uri: vscode.Uri): Promise<void> {
    const open = vscode.workspace.textDocuments.find((document) => document.uri.toString() === uri.toString());
    if (uri.scheme !== 'file' || open?.isDirty || !canMention(uri.fsPath)) {
      const document = open ?? (await vscode.workspace.openTextDocument(uri));
      return this.addRange(document, new vscode.Range(0, 0, document.lineCount - 1, Number.MAX_SAFE_INTEGER));
    }
    const name = this.nameOf(uri);
    await vscode.workspace.fs.stat(uri).then(
      () => this.draft.attach(attachmentFor(name)),
      () => this.session.notice('warning', t('{0} was not found. Check the path.', name)),
    );
  }

  /** With nothing selected, it adds the caret's line. */
  addSelections({ document, selections }: vscode.TextEditor): void {
    for (const selection of selections) {
      this.addRange(document, selection.isEmpty ? document.lineAt(selection.active).range : selection);
    }
  }

  addProblems(document: vscode.TextDocument, diagnostics: readonly vscode.Diagnostic[]): void {
    if (diagnostics.length === 0) this.session.notice('info', t('{0} has no problems.', this.nameOf(document.uri)));
    for (const { range, severity, message, source, code } of diagnostics) {
      const origin = [source, typeof code === 'object' ? code.value : code].filter(Boolean).join(' ');
      const first = Math.max(0, range.start.line - LINES_AROUND_PROBLEM);
      const end = Math.min(document.lineCount, range.start.line + LINES_AROUND_PROBLEM + 1);
      const lines = Array.from({ length: end - first }, (_, at) => {
        return `${first + at + 1}\t${document.lineAt(first + at).text.slice(0, MAX_LINE_CHARS)}`;
      });
      const heading = `${SEVERITIES[severity]}${origin && ` (${origin})`}: ${message.slice(0, MAX_EXCERPT_BYTES / 4)}`;
      const text = [heading, ...lines].join('\n');
      const name = this.nameOf(document.uri);
      if (!this.draft.attach(excerpt('problem', name, range.start.line + 1, range.end.line + 1, text))) return;
    }
  }

  provideCodeActions(document: vscode.TextDocument, _: vscode.Range, { diagnostics }: vscode.CodeActionContext) {
    if (diagnostics.length === 0) return [];
    const title = t('Add Problem to prill');
    const action = new vscode.CodeAction(title, vscode.CodeActionKind.QuickFix);
    action.command = { title, command: 'prill.addProblems', arguments: [document, diagnostics] };
    return [action];
  }

  private addRange(document: vscode.TextDocument, range: vscode.Range): void {
    const [name, text] = [this.nameOf(document.uri), document.getText(range)];
    if (Buffer.byteLength(text) > MAX_EXCERPT_BYTES) {
      const cause = t(
        'That part of {0} is over {1} KiB. Select less, or save the file and add it.',
        name,
        MAX_EXCERPT_BYTES >> 10,
      );
      return this.session.notice('warning', cause);
    }
    const endsBeforeLine = range.end.character === 0 && range.end.line > range.start.line;
    this.draft.attach(
      excerpt('selection', name, range.start.line + 1, range.end.line + (endsBeforeLine ? 0 : 1), text),
    );
  }

  /** prill works in the first folder, so only a file there has a short name. */
  private nameOf(uri: vscode.Uri): string {
    const isInFirst = vscode.workspace.getWorkspaceFolder(uri)?.index === 0;
    return isInFirst ? vscode.workspace.asRelativePath(uri, false) : uri.fsPath;
  }
}
