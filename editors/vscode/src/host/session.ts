// The window's one session: starting it, losing it, and what it has said and asked.

import { setTimeout } from 'node:timers/promises';

import { t } from '@vscode/l10n';
import { JSONRPCErrorException } from 'json-rpc-2.0';
import * as vscode from 'vscode';

import type { EventOf, Phase, Preview } from '../shared/messages.ts';
import type { Decision, Event, Level, Op, Problem, Workspace } from '../shared/protocol.ts';
import type { Connection } from './connection.ts';
import { Failure, messageOf } from './failure.ts';
import type { Launcher } from './launcher.ts';
import { Transcript } from './transcript.ts';
import { unsavedPaths } from './unsaved.ts';

const REQUEST_FAILED = -32000;
const BROKEN_SETTINGS = -32001;
/** prill's own ids are never negative. */
const TRUST_QUESTION = -1;
const LAST_CONVERSATION = 'conversation';
/** After a reload, the last window's prill can still hold the conversation while it stops its turn. */
const RESUME_TRIES = 4;
const RESUME_PAUSE_MS = 700;

type Completions = Extract<EventOf<'reply'>['reply'], { about: 'completions' }>;

export class Session {
  readonly transcript = new Transcript();
  phase: Phase = { name: 'starting' };
  /** The folder that the agent may read uploads from. */
  uploads?: string;

  private readonly changes = new vscode.EventEmitter<void>();
  private readonly returns = new vscode.EventEmitter<{ text: string; images?: string[] }>();
  readonly onChange = this.changes.event;
  /** Input that will not be delivered, and belongs back in the draft. */
  readonly onReturned = this.returns.event;

  private connection?: Connection;
  private starting?: Promise<void>;
  private previews = new Map<string, Preview>();
  private changesAsked = new Map<number, Preview>();
  private query = { id: 0, answer: undefined as ((reply?: Completions) => void) | undefined };
  private answerTrust?: (isGranted: boolean) => void;

  constructor(
    private readonly launcher: Launcher,
    private readonly memory: vscode.Memento,
  ) {}

  /** Starts it on first use, and resolves once it is ready or has failed. */
  start(): Promise<void> {
    return this.starting ?? this.restart();
  }

  restart(): Promise<void> {
    this.answerTrust?.(false);
    this.query.answer?.();
    return (this.starting = (this.starting ?? Promise.resolve()).then(() => this.open()));
  }

  async close(): Promise<void> {
    const { connection } = this;
    this.connection = undefined;
    await connection?.close();
  }

  /** Whether prill took it. If not, the conversation says why. */
  async send(op: Op): Promise<boolean> {
    if (!this.connection || this.phase.name !== 'ready') return false;
    try {
      await this.connection.send(op);
      return true;
    } catch (error) {
      if (!(error instanceof Failure)) this.notice('error', messageOf(error));
      return false;
    }
  }

  tellUnsaved(): void {
    void this.send({ type: 'unsaved', paths: unsavedPaths() });
  }

  decide(id: number, decision: Decision): void {
    if (!this.transcript.asked.some((asked) => asked.id === id)) return;
    if (id === TRUST_QUESTION) this.answerTrust?.(decision.answer === 'allow');
    else void this.send({ type: 'decide', id, decision });
    this.transcript.answered(id);
    this.changes.fire();
  }

  /** Only the latest query is answered. */
  complete(text: string): Promise<Completions | undefined> {
    this.query.answer?.();
    return new Promise((answer) => {
      this.query = { id: this.query.id + 1, answer };
      void this.send({ type: 'query', id: this.query.id, query: { about: 'completions', text } });
    });
  }

  /** The whole texts of the change that an open approval is about. */
  preview(id: number): Preview | undefined {
    return this.transcript.asked.some((asked) => asked.id === id) ? this.changesAsked.get(id) : undefined;
  }

  notice(level: Level, text: string): void {
    this.transcript.notice(level, text);
    this.changes.fire();
  }

  private async open(): Promise<void> {
    this.leave({ name: 'starting' });
    await this.close();
    try {
      const connection = await this.launcher.connect({
        event: (event) => this.receive(event),
        sessionClosed: () => this.halt(new Failure(t('The conversation is closed.'), ['restart'])),
        died: (failure) => this.halt(failure),
      });
      this.connection = connection;
      await this.askTrust(connection);
      const { uploads, problems } = await this.resume(connection);
      this.uploads = uploads;
      this.phase = { name: 'ready' };
      this.tellUnsaved();
      // Any reply comes after the history, which would replace the notices.
      await this.complete('');
      for (const problem of problems) this.transcript.notice('warning', located(problem));
      this.changes.fire();
    } catch (error) {
      this.halt(explained(error));
    }
  }

  private async resume(connection: Connection, triesLeft = RESUME_TRIES): Promise<Workspace> {
    const resume = this.memory.get<string>(LAST_CONVERSATION);
    if (!resume) this.transcript.load([]);
    try {
      return await connection.request('session/open', { resume });
    } catch (error) {
      if (!resume || !(error instanceof JSONRPCErrorException) || error.code !== REQUEST_FAILED) throw error;
      if (triesLeft > 1) return setTimeout(RESUME_PAUSE_MS).then(() => this.resume(connection, triesLeft - 1));
      await this.memory.update(LAST_CONVERSATION, undefined);
      const opened = await this.resume(connection);
      const message = t('This is a new conversation, since the last one did not open: {0}', error.message);
      return { ...opened, problems: [{ severity: 'warning', origin: '', message }, ...opened.problems] };
    }
  }

  private async askTrust(connection: Connection): Promise<void> {
    const { question } = await connection.request('trust/status', {});
    if (!question) return;
    const answer = new Promise<boolean>((resolve) => (this.answerTrust = resolve));
    const text = t('Trust the prill settings of this project?');
    this.receive({
      type: 'question',
      id: TRUST_QUESTION,
      form: 'confirm',
      text,
      detail: question,
      takes_reason: false,
    });
    if (await answer) await connection.request('trust/grant', { question });
  }

  private receive(event: Event): void {
    switch (event.type) {
      case 'reply':
        if (event.id === this.query.id && event.reply.about === 'completions') this.query.answer?.(event.reply);
        return;
      case 'file_preview':
        this.previews.set(event.call_id, event);
        return;
      case 'approval_requested': {
        const [preview, { effect }] = [this.previews.get(event.call_id), event.intent];
        // A sub-agent's call can have the same id as another's.
        if (preview && 'path' in effect && effect.path === preview.path) this.changesAsked.set(event.id, preview);
        this.previews.delete(event.call_id);
        break;
      }
      case 'tool_started':
        this.previews.delete(event.call_id);
        break;
      case 'session':
      case 'saved':
        void this.memory.update(LAST_CONVERSATION, event.session.number ? event.session.uuid : undefined);
        break;
      case 'input_returned':
        this.returns.fire(event);
        break;
    }
    this.transcript.apply(event);
    for (const id of this.changesAsked.keys()) if (!this.preview(id)) this.changesAsked.delete(id);
    this.changes.fire();
  }

  private halt({ message, detail, remedies }: Failure): void {
    this.answerTrust?.(false);
    this.leave({ name: 'halted', cause: message, detail, remedies });
  }

  private leave(phase: Phase): void {
    for (const waiting of this.transcript.waiting.toReversed()) this.returns.fire(waiting);
    this.query.answer?.();
    this.transcript.abandon();
    this.previews.clear();
    this.changesAsked.clear();
    this.phase = phase;
    this.changes.fire();
  }
}

function located({ origin, line, message }: Problem): string {
  if (!origin) return message;
  return `${vscode.workspace.asRelativePath(origin)}${line ? `:${line}` : ''}: ${message}`;
}

function explained(error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof JSONRPCErrorException && error.code === BROKEN_SETTINGS) {
    const detail = (error.data as { problems: Problem[] }).problems.map(located).join('\n');
    return new Failure(
      t('The settings of prill have errors. Correct them, then restart.'),
      ['openSettings', 'restart'],
      detail,
    );
  }
  return new Failure(messageOf(error), ['restart', 'showLog']);
}
