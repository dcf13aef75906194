// The boxes in which a question is answered.

import { t } from '@vscode/l10n';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

import type { Item } from '../shared/protocol.ts';
import { Button, Menu, moved } from './parts.tsx';

const MAX_ROWS = 200;

/** Takes the focus, unless the user is in the editor or in the middle of a message. */
function useFocus(isWanted = false) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    const isTyping = document.activeElement instanceof HTMLTextAreaElement && document.activeElement.value !== '';
    if (isWanted || (document.hasFocus() && !isTyping)) input.current?.focus();
  }, [isWanted]);
  return input;
}

interface FieldProps {
  label: string;
  action: string;
  isSecret?: boolean;
  /** The user has asked for it, so its label is not above it already. */
  isWanted?: boolean;
  onAnswer: (text: string) => void;
}

export function Field({ label, action, isSecret, isWanted, onAnswer }: FieldProps) {
  const input = useFocus(isWanted);
  const answer = () => onAnswer(input.current?.value ?? '');
  return (
    <div class="field">
      <input
        ref={input}
        {...(isSecret ? { type: 'password' } : { type: 'text' })}
        aria-label={label}
        placeholder={isWanted ? label : undefined}
        autocomplete="off"
        spellcheck={false}
        onKeyDown={(event) => event.key === 'Enter' && !event.isComposing && answer()}
      />
      <Button isPrimary label={action} onPress={answer} />
    </div>
  );
}

interface ChooserProps {
  label: string;
  items: Item[];
  takesOther: boolean;
  onAnswer: (value: string) => void;
}

export function Chooser({ label, items, takesOther, onAnswer }: ChooserProps) {
  const input = useFocus();
  const [filter, setFilter] = useState('');
  const [active, setActive] = useState(
    Math.max(
      0,
      items.slice(0, MAX_ROWS).findIndex((item) => item.is_current),
    ),
  );
  const typed = filter.trim();
  const words = typed.toLowerCase().split(/\s+/);
  const matches = (item: Item) => words.every((word) => `${item.label} ${item.detail}`.toLowerCase().includes(word));
  const shown = items.filter(matches).slice(0, MAX_ROWS);
  if (takesOther && typed && shown.every(({ value }) => value !== typed)) {
    shown.push({ value: typed, label: typed, detail: t('As typed'), is_current: false });
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.isComposing) return;
    const [next, chosen] = [moved(event.key, active, shown.length), shown[active]];
    if (next !== undefined) setActive(next);
    else if (event.key === 'Enter' && chosen) onAnswer(chosen.value);
    else return;
    event.preventDefault();
  }

  return (
    <>
      <input
        ref={input}
        type="text"
        role="combobox"
        aria-label={label}
        aria-expanded={shown.length > 0}
        aria-controls="choices"
        aria-activedescendant={shown[active] && `choices-${active}`}
        placeholder={t('Type to filter')}
        spellcheck={false}
        value={filter}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget }) => {
          setFilter(currentTarget.value);
          setActive(0);
        }}
      />
      {shown.length === 0 ? (
        <p class="detail">{t('Nothing matches.')}</p>
      ) : (
        <Menu id="choices" label={label} items={shown} active={active} onPick={({ value }) => onAnswer(value)} />
      )}
    </>
  );
}
