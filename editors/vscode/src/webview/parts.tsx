// The small controls that the rest is made of.

import { t } from '@vscode/l10n';
import { useLayoutEffect, useRef } from 'preact/hooks';

import type { Attachment } from '../shared/messages.ts';
import type { Item } from '../shared/protocol.ts';

export function Icon({ name, label }: { name: string; label?: string }) {
  const classes = `codicon codicon-${name}${name === 'loading' ? ' codicon-modifier-spin' : ''}`;
  return label ? <i class={classes} role="img" aria-label={label} /> : <i class={classes} aria-hidden="true" />;
}

/** prill's sentences put names in backticks. */
export function Sentence({ text }: { text: string }) {
  return (
    <span class="verbatim">{text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code>{part}</code> : part))}</span>
  );
}

interface Pressable {
  label: string;
  onPress: () => void;
  isPrimary?: boolean;
  isDisabled?: boolean;
}

/** The second click of a double click would land on whatever took the button's place, such as the next approval. */
const once = (onPress: () => void) => (event: MouseEvent) => event.detail < 2 && onPress();

export function Button({ label, onPress, isPrimary, isDisabled }: Pressable) {
  return (
    <button type="button" class={isPrimary ? 'button primary' : 'button'} disabled={isDisabled} onClick={once(onPress)}>
      {label}
    </button>
  );
}

export function LinkButton({ label, onPress, isDisabled }: Pressable) {
  return (
    <button type="button" class="link" disabled={isDisabled} onClick={once(onPress)}>
      {label}
    </button>
  );
}

export function IconButton({ icon, label, onPress, isDisabled }: Pressable & { icon: string }) {
  return (
    <button type="button" class="quiet" title={label} aria-label={label} disabled={isDisabled} onClick={once(onPress)}>
      <Icon name={icon} />
    </button>
  );
}

const CHIP_ICONS = { file: 'file', selection: 'list-selection', problem: 'warning', image: 'file-media' };

export function Chips({ attachments, onRemove }: { attachments: Attachment[]; onRemove?: (value: string) => void }) {
  if (attachments.length === 0) return null;
  return (
    <ul class="chips" aria-label={t('Attachments')}>
      {attachments.map(({ kind, label, value }) => (
        <li key={value} title={value.slice(0, 600)}>
          <Icon name={CHIP_ICONS[kind]} />
          <span class="clipped">{label}</span>
          {onRemove && <IconButton icon="close" label={t('Remove {0}', label)} onPress={() => onRemove(value)} />}
        </li>
      ))}
    </ul>
  );
}

interface MenuProps {
  id: string;
  label: string;
  items: Item[];
  active: number;
  onPick: (item: Item) => void;
}

/** The focus stays in the text box that steers it. */
export function Menu({ id, label, items, active, onPick }: MenuProps) {
  const list = useRef<HTMLUListElement>(null);
  useLayoutEffect(() => {
    list.current?.children[active]?.scrollIntoView({ block: 'nearest' });
  }, [active, items.length]);
  return (
    <ul
      ref={list}
      id={id}
      class="menu"
      role="listbox"
      tabIndex={-1}
      aria-label={label}
      onMouseDown={(it) => it.preventDefault()}
    >
      {items.map((item, index) => (
        <li
          id={`${id}-${index}`}
          role="option"
          aria-selected={index === active}
          title={item.detail}
          onClick={once(() => onPick(item))}
        >
          <span class="clipped">{item.label || item.value}</span>
          <span class="clipped detail">{item.detail}</span>
          {item.is_current && <Icon name="check" label={t('In use')} />}
        </li>
      ))}
    </ul>
  );
}

/** The row that an arrow key moves to, if it is one. */
export function moved(key: string, active: number, count: number): number | undefined {
  if (count === 0) return undefined;
  if (key === 'ArrowDown') return (active + 1) % count;
  return key === 'ArrowUp' ? (Math.max(active, 0) + count - 1) % count : undefined;
}
