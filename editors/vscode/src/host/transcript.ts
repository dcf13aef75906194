// The conversation as blocks, worked out from prill's events. A block that changes is replaced, never mutated.

import { t } from '@vscode/l10n';

import { decompose } from '../shared/attachments.ts';
import type { Asked, Block, State, Tool } from '../shared/messages.ts';
import type { Child, Entry, Event, Goal, Level, SessionInfo, Status, Todo } from '../shared/protocol.ts';

type EntryOf<Kind extends Entry['kind']> = Extract<Entry, { kind: Kind }>;

const LIVE_OUTPUT_CHARS = 32 << 10;
/** The arguments that say most about a call, best first. */
const SUBJECTS = ['command', 'pattern', 'query', 'url', 'path', 'file_path', 'objective', 'prompt', 'id'];

export class Transcript {
  blocks: Block[] = [];
  /** Changes when all the blocks are replaced. */
  epoch = 0;
  session?: SessionInfo;
  status?: Status;
  activity?: string;
  waiting: State['waiting'] = [];
  asked: Asked[] = [];
  todos: Todo[] = [];
  goal?: Goal;

  private streams = new Map<'reply' | 'thinking', number>();
  private openCalls = new Map<string, number>();
  private children = new Map<string, number>();
  /** The failure that is shown already, which the input's result will repeat. */
  private told?: string;

  get canStop(): boolean {
    const isLive = (block?: Block) => block?.kind === 'child' && ['queued', 'running'].includes(block.child.state);
    return this.activity !== undefined || [...this.children.values()].some((index) => isLive(this.blocks[index]));
  }

  get lastReply(): string | undefined {
    const reply = this.blocks.findLast((block) => block.kind === 'reply' && block.text.trim());
    return reply?.kind === 'reply' ? reply.text : undefined;
  }

  notice(level: Level, text: string): void {
    this.blocks.push({ kind: 'notice', level, text });
  }

  /** No event closes a question that the user has answered. */
  answered(id: number): void {
    this.asked = this.asked.filter((asked) => asked.id !== id);
  }

  /** prill has gone, so nothing runs, waits or asks. */
  abandon(): void {
    this.apply({ type: 'idle' });
    this.asked = [];
    for (const index of this.children.values()) {
      const block = this.blocks[index];
      if (block?.kind === 'child' && ['queued', 'running'].includes(block.child.state)) {
        this.setChild({ ...block.child, state: 'interrupted' });
      }
    }
  }

  apply(event: Event): void {
    switch (event.type) {
      case 'session':
        this.session = event.session;
        return this.load(event.history ?? []);
      case 'saved':
        this.session = event.session;
        return;
      case 'status':
        this.status = event;
        return;
      case 'turn_started':
        this.activity = t('Working');
        return;
      case 'busy':
        this.activity = event.doing;
        return;
      case 'text_delta':
        this.activity = t('Writing');
        return this.stream('reply', (text) => text + event.text);
      case 'reasoning_delta':
        this.activity = t('Thinking');
        return this.stream('thinking', (text) => text + event.text);
      case 'retrying':
        this.settle('', '');
        this.activity = t('Retrying');
        return this.notice('warning', t('Attempt {0} of {1}: {2}', event.attempt, event.max_attempts, event.cause));
      case 'entry':
        return this.entry(event.entry);
      case 'approval_requested':
      case 'question':
        this.asked = [...this.asked, event];
        return;
      case 'question_withdrawn':
        return this.answered(event.id);
      case 'tool_started': {
        const { title, effect } = event.intent;
        this.activity = t('Running');
        const path = effect.kind === 'write' ? { path: effect.path } : {};
        return this.editTool(event.call_id, () => ({ title, state: 'running', ...path }));
      }
      case 'tool_output':
        if (!this.openCalls.has(event.call_id)) return;
        return this.editTool(event.call_id, ({ output }) => ({
          output: (output + event.text).slice(-LIVE_OUTPUT_CHARS),
        }));
      case 'child_activity': {
        const index = this.children.get(event.child) ?? -1;
        const block = this.blocks[index];
        if (block?.kind === 'child') this.blocks[index] = { ...block, doing: event.doing };
        return;
      }
      case 'input_queued':
        this.waiting = [...this.waiting, { text: event.text, delivery: event.delivery }];
        return;
      case 'input_taken':
      case 'input_returned': {
        const gone = this.waiting.find(({ text }) => text === event.text);
        this.waiting = this.waiting.filter((waiting) => waiting !== gone);
        return;
      }
      case 'notice':
        return this.notice(event.level, event.text);
      case 'command_output':
        if (!event.text.includes('\n')) return this.notice('info', event.text);
        this.blocks.push({ kind: 'output', text: event.text });
        return;
      case 'command_failed':
        this.told = event.error;
        return this.notice('error', event.error);
      case 'result':
        if (event.error && event.error !== this.told) this.ending(event.status, event.error);
        this.told = undefined;
        return;
      case 'idle':
        this.closeTurn();
        this.activity = undefined;
        this.waiting = [];
        return;
    }
  }

  load(history: Entry[]): void {
    this.epoch += 1;
    this.blocks = [];
    this.todos = [];
    this.goal = undefined;
    for (const indexes of [this.streams, this.openCalls, this.children]) indexes.clear();
    for (const entry of history) this.entry(entry);
    this.closeTurn();
    this.told = undefined;
  }

  private entry(entry: Entry): void {
    switch (entry.kind) {
      case 'user':
        return this.user(entry);
      case 'assistant':
        return this.assistant(entry);
      case 'tool_result':
        this.activity &&= t('Working');
        return this.editTool(entry.call_id, () => ({
          name: entry.name,
          output: entry.text,
          diff: entry.diff ?? undefined,
          state: entry.is_error ? 'error' : 'ok',
        }));
      case 'ran':
        return this.editTool(entry.call_id, () => ({
          title: entry.command,
          output: entry.output,
          state: entry.is_error ? 'error' : 'ok',
        }));
      case 'recovered':
        this.settle(entry.reasoning, entry.text);
        if (entry.tool_output) this.blocks.push({ kind: 'output', text: entry.tool_output });
        return this.notice('info', t('The output above was cut short, and the model will not see it.'));
      case 'compacted':
        return this.notice(
          'info',
          t('Compacted from about {0} tokens to {1}.', entry.tokens_before, entry.tokens_after),
        );
      case 'todos':
        this.todos = entry.todos;
        return;
      case 'goal':
        this.goal = entry.goal ?? undefined;
        return;
      case 'child':
        return this.setChild(entry);
      case 'turn_end':
        this.closeTurn();
        if (entry.status !== 'completed') this.ending(entry.status, entry.reason ?? t('Stopped.'));
        return;
    }
  }

  private user({ parts, typed, is_automatic }: EntryOf<'user'>): void {
    if (is_automatic) return;
    const texts = parts.flatMap((part) => (part.type === 'text' ? [part.text] : []));
    const images = parts.flatMap((part) =>
      part.type === 'image' ? [{ name: part.name, url: `data:${part.media_type};base64,${part.base64}` }] : [],
    );
    this.blocks.push({ kind: 'user', ...decompose(typed ?? texts.join('\n\n')), images });
  }

  private assistant({ blocks }: EntryOf<'assistant'>): void {
    const all = (type: 'text' | 'reasoning') => blocks.map((block) => (block.type === type ? block.text : '')).join('');
    this.settle(all('reasoning'), all('text'));
    for (const call of blocks) {
      if (call.type === 'call') this.editTool(call.id, () => ({ name: call.name, ...subject(call.arguments) }));
    }
    this.activity &&= t('Working');
  }

  private ending(status: string, reason: string): void {
    this.told = reason;
    if (status !== 'interrupted') this.notice('error', reason);
    else this.notice('info', reason === 'interrupted by the user' ? t('Stopped.') : reason);
  }

  private stream(kind: 'reply' | 'thinking', change: (text: string) => string): void {
    const index = this.streams.get(kind) ?? this.blocks.length;
    const block = this.blocks[index];
    this.streams.set(kind, index);
    this.blocks[index] = { kind, text: change(block?.kind === kind ? block.text : '') };
  }

  /** Puts the logged text in place of what was streamed. An empty block is not drawn. */
  private settle(thinking: string, reply: string): void {
    if (thinking || this.streams.has('thinking')) this.stream('thinking', () => thinking);
    if (reply || this.streams.has('reply')) this.stream('reply', () => reply);
    this.streams.clear();
  }

  private editTool(callId: string, change: (tool: Tool) => Partial<Tool>): void {
    const index = this.openCalls.get(callId) ?? this.blocks.length;
    const block = this.blocks[index];
    const old: Tool =
      block?.kind === 'tool' ? block : { kind: 'tool', callId, name: '', title: '', state: 'pending', output: '' };
    const tool = { ...old, ...change(old) };
    this.blocks[index] = tool;
    if (tool.state === 'ok' || tool.state === 'error') this.openCalls.delete(callId);
    else this.openCalls.set(callId, index);
  }

  private setChild(child: Child): void {
    const index = this.children.get(child.id) ?? this.blocks.length;
    this.children.set(child.id, index);
    this.blocks[index] = { kind: 'child', child, doing: '' };
  }

  private closeTurn(): void {
    this.streams.clear();
    for (const callId of this.openCalls.keys()) this.editTool(callId, () => ({ state: 'error' }));
  }
}

/** The arguments are as the model wrote them, so possibly not JSON. */
function subject(written: string): Pick<Tool, 'title' | 'path'> {
  try {
    const named = JSON.parse(written) as Record<string, unknown>;
    const first = (keys: string[]) => keys.map((key) => named[key]).find((value) => typeof value === 'string');
    return { title: first(SUBJECTS) ?? '', path: first(['path', 'file_path']) };
  } catch {
    return { title: written };
  }
}
