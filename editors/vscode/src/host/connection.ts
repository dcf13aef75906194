// One `prill rpc` process, and the JSON-RPC lines to and from it.

import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { createInterface } from 'node:readline';

import { t } from '@vscode/l10n';
import { JSONRPCClient, JSONRPCErrorException, isJSONRPCResponse } from 'json-rpc-2.0';

import type { Event, Methods, Op } from '../shared/protocol.ts';
import { Failure } from './failure.ts';

const VERSION = 1;
const VERSION_NOT_SERVED = -32003;
const USAGE_EXIT_CODE = 2;
const GREETING_MS = 30_000;
const LEAVING_MS = 5_000;
const KEPT_STDERR_CHARS = 2000;

export interface Launch {
  program: string;
  options: string[];
  cwd: string;
}

export interface Listener {
  event(event: Event): void;
  sessionClosed(): void;
  /** It is not called after `close`. */
  died(failure: Failure): void;
  log(line: string): void;
}

export class Connection {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly client = new JSONRPCClient((message) => this.write(message));
  private readonly ended: Promise<void>;
  private listener?: Listener;
  private failure?: Failure;
  private stderr = '';
  private maxMessageBytes = Infinity;

  static async open(launch: Launch, listener: Listener): Promise<Connection> {
    const connection = new Connection(launch, listener);
    try {
      const greeting = connection.client.timeout(GREETING_MS).request('initialize', { version: VERSION });
      const served = (await greeting) as Methods['initialize']['result'];
      connection.maxMessageBytes = served.max_message_bytes;
      connection.listener = listener;
      listener.log(`Started prill ${served.prill}: ${launch.program}`);
      return connection;
    } catch (error) {
      const failure = connection.failure ?? unserved(error, launch.program);
      void connection.close();
      throw failure;
    }
  }

  private constructor({ program, options, cwd }: Launch, { log }: { log: (line: string) => void }) {
    // An older prill would take the word `rpc` for a message and send it to a model. It refuses this flag.
    this.child = spawn(program, ['--rpc-stdio', ...options], { cwd });
    // A write fails only when the process has gone, which is reported below.
    this.child.stdin.on('error', () => undefined);
    createInterface(this.child.stdout).on('line', (line) => this.read(line, log));
    createInterface(this.child.stderr).on('line', (line) => {
      this.stderr = `${this.stderr}${line}\n`.slice(-KEPT_STDERR_CHARS);
      log(line);
    });
    this.ended = new Promise<Failure>((resolve) => {
      this.child.on('error', ({ message }) => {
        resolve(new Failure(t('{0} could not be started.', program), ['choosePath', 'restart'], message));
      });
      const exited = (code: number | null, signal: string | null) => resolve(this.exit(program, code, signal));
      this.child.on('close', exited);
      // A process that prill started may hold its pipes open.
      this.child.on('exit', (code, signal) => setTimeout(exited, 1000, code, signal).unref());
    }).then((failure) => {
      this.failure = failure;
      this.client.rejectAllPendingRequests(failure.message);
      this.listener?.died(failure);
    });
  }

  async request<Name extends keyof Methods>(name: Name, params: Methods[Name]['params']) {
    try {
      return (await this.client.request(name, params)) as Methods[Name]['result'];
    } catch (error) {
      throw this.failure ?? error;
    }
  }

  async send(op: Op): Promise<void> {
    await this.request('op', op);
  }

  /** The end of its input makes prill stop the turn and its processes. */
  async close(): Promise<void> {
    this.listener = undefined;
    this.child.stdin.end();
    const timer = setTimeout(() => this.child.kill('SIGKILL'), LEAVING_MS);
    await this.ended;
    clearTimeout(timer);
  }

  private write(message: unknown): void {
    if (this.failure) throw this.failure;
    const line = JSON.stringify(message);
    if (Buffer.byteLength(line) > this.maxMessageBytes) {
      throw new Error(
        t('That is more than the {0} MiB that prill takes at once. Shorten it.', this.maxMessageBytes >> 20),
      );
    }
    this.child.stdin.write(`${line}\n`);
  }

  private read(line: string, log: (line: string) => void): void {
    let message: { method?: string; params?: unknown } | null;
    try {
      message = JSON.parse(line) as typeof message;
    } catch {
      return log(`Not JSON: ${line.slice(0, 200)}`);
    }
    if (message?.method === 'event') this.listener?.event(message.params as Event);
    else if (message?.method === 'session/closed') this.listener?.sessionClosed();
    else if (message && isJSONRPCResponse(message)) this.client.receive(message);
  }

  private exit(program: string, code: number | null, signal: string | null): Failure {
    if (code === USAGE_EXIT_CODE && /unexpected argument '--rpc-stdio'/.test(this.stderr)) return mismatch(program);
    const cause = signal ? t('prill was ended by {0}.', signal) : t('prill ended with exit code {0}.', code ?? 0);
    return new Failure(cause, ['restart', 'showLog'], this.stderr.trim());
  }
}

function mismatch(program: string): Failure {
  return new Failure(t('{0} is too old for this extension. Update prill.', program), ['restart', 'choosePath']);
}

function unserved(error: unknown, program: string): Failure {
  if (!(error instanceof JSONRPCErrorException) || error.code !== VERSION_NOT_SERVED) {
    return new Failure(t('{0} does not answer as prill does.', program), ['choosePath', 'restart', 'showLog']);
  }
  const { versions = [] } = (error.data ?? {}) as { versions?: number[] };
  if (versions.every((version) => version < VERSION)) return mismatch(program);
  return new Failure(t('{0} is too new for this extension. Update the extension.', program), ['choosePath']);
}
