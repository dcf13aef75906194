// The side view: keeps its webview up to date, and passes on what the user does there.

import { t } from '@vscode/l10n';
import * as vscode from 'vscode';

import type { Block, State, ToHost, ToWebview } from '../shared/messages.ts';
import type { Draft } from './draft.ts';
import { page } from './page.ts';
import type { Session } from './session.ts';

export const VIEW = 'prill.conversation';
/** Deltas come faster than anyone reads, and a remote window pays for each message. */
const FRAME_MS = 40;

export class View implements vscode.WebviewViewProvider {
  private readonly messages = new vscode.EventEmitter<ToHost>();
  readonly onMessage = this.messages.event;

  private view?: vscode.WebviewView;
  private isReady = false;
  private wantsFocus = false;
  private sent: Block[] = [];
  private frame?: NodeJS.Timeout;
  private hasCalled = false;

  constructor(
    private readonly extension: vscode.Uri,
    private readonly session: Session,
    private readonly draft: Draft,
  ) {
    session.onChange(() => this.schedule());
    draft.onChange((what) => (what === 'text' ? this.post({ type: 'draft', text: draft.text }) : this.schedule()));
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const { webview } = view;
    const dist = vscode.Uri.joinPath(this.extension, 'dist');
    this.view = view;
    webview.options = { enableScripts: true, enableForms: false, enableCommandUris: false, localResourceRoots: [dist] };
    webview.onDidReceiveMessage((message: ToHost) =>
      message.type === 'ready' ? this.greet() : this.messages.fire(message),
    );
    view.onDidDispose(() => {
      if (this.view === view) [this.view, this.isReady] = [undefined, false];
    });
    webview.html = page({
      source: webview.cspSource,
      dist: webview.asWebviewUri(dist).toString(),
      language: vscode.env.language,
      strings: vscode.l10n.bundle ?? {},
    });
    void this.session.start();
  }

  async focus(): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.wantsFocus = !this.isReady;
    this.post({ type: 'focus' });
  }

  post(message: ToWebview): void {
    if (this.isReady) void this.view?.webview.postMessage(message);
  }

  /** The webview is new, and knows nothing. */
  private greet(): void {
    [this.isReady, this.sent] = [true, []];
    this.update();
    this.post({ type: 'draft', text: this.draft.text });
    if (this.wantsFocus) this.post({ type: 'focus' });
    this.wantsFocus = false;
  }

  private schedule(): void {
    this.frame ??= setTimeout(() => {
      this.frame = undefined;
      this.callUser();
      this.update();
    }, FRAME_MS);
  }

  private update(): void {
    const { phase, transcript } = this.session;
    const { blocks, epoch, status, activity, canStop, waiting, todos, goal } = transcript;
    const asked = transcript.asked.map((it) => ({ ...it, hasPreview: !!this.session.preview(it.id) }));
    const { attachments } = this.draft;
    const state: State = { phase, status, activity, canStop, waiting, asked, todos, goal, attachments };
    const changed = [...blocks.entries()].filter(([index, block]) => this.sent[index] !== block);
    this.sent = [...blocks];
    this.post({ type: 'update', state, epoch, length: blocks.length, changed });
  }

  /** A notification turns Markdown links into commands, so it holds nothing that a model wrote. */
  private callUser(): void {
    const { transcript, phase } = this.session;
    const [count, waits] = [transcript.asked.length, t('prill is waiting for your answer.')];
    if (this.view && (this.view.badge?.value ?? 0) !== count) this.view.badge = { value: count, tooltip: waits };
    const news = phase.name === 'halted' ? t('prill has stopped.') : count > 0 && waits;
    if (news && !this.hasCalled && !this.view?.visible) {
      void vscode.window.showInformationMessage(news, t('Show')).then((shown) => shown && void this.focus());
    }
    this.hasCalled = !!news;
  }
}
