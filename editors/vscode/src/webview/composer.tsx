// The text box, with its completions, attachments and buttons.

import { t } from '@vscode/l10n';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import type { State, ToWebview } from '../shared/messages.ts';
import type { Delivery, Item } from '../shared/protocol.ts';
import { upload } from './files.ts';
import { post, useMessage } from './host.ts';
import { Chips, Icon, IconButton, Menu, moved } from './parts.tsx';

/** A slash command's first line, or an `@` word. */
const COMPLETABLE = /^\/.{0,500}$|(^|\s)@\S{0,500}$/;
const SECOND_ESCAPE_MS = 1000;

type Completions = Extract<ToWebview, { type: 'completions' }> & { active: number };

export function Composer({ state, prompts }: { state: State; prompts: string[] }) {
  const { phase, status, attachments, canStop, asked } = state;
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const lastEscape = useRef(-Infinity);
  const recalled = useRef(-1);
  const [text, setText] = useState('');
  const [menu, setMenu] = useState<Completions>();
  const isBusy = state.activity !== undefined;
  const canSend = phase.name === 'ready' && (text.trim() !== '' || attachments.length > 0);
  const beforeCaret = () => box.current?.value.slice(0, box.current.selectionStart) ?? '';

  useMessage((message) => {
    if (message.type === 'draft') put(message.text);
    if (message.type === 'focus') (document.querySelector<HTMLElement>('.card input') ?? box.current)?.focus();
    if (message.type === 'completions' && message.text === beforeCaret()) {
      // Until a word is begun nothing is marked, so that Enter sends `/model ` as it is.
      const active = message.from < message.text.length ? 0 : -1;
      setMenu(message.items.length > 0 ? { ...message, active } : undefined);
    }
  });

  // An answered question takes the focus away with it.
  useLayoutEffect(() => {
    if (document.hasFocus() && document.activeElement === document.body) box.current?.focus();
  }, [asked[0]?.id]);

  function put(value: string, caret = value.length) {
    if (box.current && box.current.value !== value) {
      box.current.value = value;
      box.current.setSelectionRange(caret, caret);
    }
    setText(value);
  }

  function edit(value: string, caret?: number) {
    put(value, caret);
    post({ type: 'draft', text: value });
    if (COMPLETABLE.test(beforeCaret())) post({ type: 'complete', text: beforeCaret() });
    else setMenu(undefined);
  }

  function send(delivery: Delivery) {
    const value = box.current?.value ?? '';
    if (phase.name !== 'ready' || (!value.trim() && attachments.length === 0)) return;
    post({ type: 'send', text: value.trim(), delivery });
    put('');
    setMenu(undefined);
    box.current?.focus();
  }

  function pick({ value }: Item) {
    const start = `${text.slice(0, menu?.from)}${value}${value.endsWith('/') ? '' : ' '}`;
    edit(start + text.slice(beforeCaret().length).replace(/^ /, ''), start.length);
    setMenu(undefined);
  }

  /** Whether the menu took the key. */
  function steerMenu({ key, shiftKey, altKey }: KeyboardEvent): boolean {
    if (!menu || shiftKey || altKey) return false;
    const [active, item] = [moved(key, menu.active, menu.items.length), menu.items[Math.max(0, menu.active)]];
    // The menu lags behind fast typing.
    const isFresh = menu.text === beforeCaret();
    const takesEnter = menu.active >= 0 && item?.value !== menu.text.slice(menu.from);
    if (active !== undefined) setMenu({ ...menu, active });
    else if (key === 'Escape') setMenu(undefined);
    else if (item && isFresh && (key === 'Tab' || (key === 'Enter' && takesEnter))) pick(item);
    else return false;
    return true;
  }

  /** Whether the key moved through the conversation's earlier prompts. It never replaces what was typed. */
  function recall({ key, shiftKey }: KeyboardEvent): boolean {
    const at = text === '' ? prompts.length : prompts[recalled.current] === text ? recalled.current : NaN;
    const next = at + (key === 'ArrowUp' ? -1 : key === 'ArrowDown' ? 1 : NaN);
    if (shiftKey || !(next >= 0 && next <= prompts.length)) return false;
    recalled.current = next;
    edit(prompts[next] ?? '');
    return true;
  }

  function onKeyDown(event: KeyboardEvent) {
    // Enter also ends a word in an input method.
    if (event.isComposing) return;
    if (steerMenu(event) || recall(event) || enterCard(event)) return event.preventDefault();
    if (event.key === 'Enter' && !event.shiftKey) {
      event.preventDefault();
      send(event.altKey ? 'follow_up' : 'steer');
    } else if (event.key === 'Escape' && canStop) {
      if (event.timeStamp - lastEscape.current < SECOND_ESCAPE_MS) post({ type: 'cancel' });
      lastEscape.current = event.timeStamp;
    }
  }

  function onPaste(event: ClipboardEvent) {
    const { files = [], types = [] } = event.clipboardData ?? {};
    // Spreadsheets and word processors put a picture of the text beside it.
    if (files.length === 0 || (types.includes('text/html') && types.includes('text/plain'))) return;
    event.preventDefault();
    void upload(files);
  }

  function chooseMode() {
    if (text.trim()) return post({ type: 'command', line: '/mode' });
    box.current?.focus();
    edit('/mode ');
  }

  return (
    <div class="composer">
      {menu && <Menu id="completions" label={t('Completions')} items={menu.items} active={menu.active} onPick={pick} />}
      <Chips attachments={attachments} onRemove={(value) => post({ type: 'detach', value })} />
      <textarea
        ref={box}
        rows={1}
        aria-label={t('Message')}
        aria-autocomplete="list"
        aria-controls={menu && 'completions'}
        aria-activedescendant={menu && menu.active >= 0 ? `completions-${menu.active}` : undefined}
        placeholder={isBusy ? t('Enter steers, Alt+Enter queues') : t('Ask prill')}
        onInput={({ currentTarget }) => edit(currentTarget.value)}
        onKeyDown={onKeyDown}
        onPaste={onPaste}
        onBlur={() => setMenu(undefined)}
      />
      <div class="tools">
        <IconButton icon="attach" label={t('Attach files')} onPress={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => {
            void upload(currentTarget.files ?? []);
            currentTarget.value = '';
          }}
        />
        {status && phase.name === 'ready' && (
          <>
            <Choice label={t('Choose the mode')} value={status.mode} onPress={chooseMode} />
            <Choice
              label={t('Choose the model')}
              value={status.model?.replace(/^[^/]*\//, '') ?? t('No model')}
              onPress={() => post({ type: 'command', line: status.model ? '/model' : '/connect' })}
            />
          </>
        )}
        <span class="gap" />
        {isBusy && canSend && (
          <IconButton icon="list-ordered" label={t('Queue (Alt+Enter)')} onPress={() => send('follow_up')} />
        )}
        {canStop && (
          <IconButton icon="stop-circle" label={t('Stop (Esc twice)')} onPress={() => post({ type: 'cancel' })} />
        )}
        <IconButton
          icon="arrow-up"
          label={isBusy ? t('Steer (Enter)') : t('Send (Enter)')}
          isDisabled={!canSend}
          onPress={() => send('steer')}
        />
      </div>
    </div>
  );
}

/** Whether Shift+Tab went to an open question. By itself it would reach the last answer, which allows the most. */
function enterCard({ key, shiftKey }: KeyboardEvent): boolean {
  const first = key === 'Tab' && shiftKey && document.querySelector<HTMLElement>('.card :is(input, .primary)');
  if (first) first.focus();
  return !!first;
}

function Choice({ label, value, onPress }: { label: string; value: string; onPress: () => void }) {
  return (
    <button type="button" class="quiet choice" title={label} onClick={onPress}>
      <span class="clipped">{value}</span>
      <Icon name="chevron-down" />
    </button>
  );
}
