import { t } from '@vscode/l10n';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';

import type { Block, State } from '../shared/messages.ts';
import type { Thinking } from '../shared/protocol.ts';
import { Diff } from './diff.tsx';
import { Markdown } from './markdown.tsx';
import { Chips, Icon, LinkButton, Sentence } from './parts.tsx';
import { ChildStep, Step, ToolStep } from './steps.tsx';
import { pairs } from './text.ts';

/** A long conversation opens with only its end drawn. */
const PAGE_BLOCKS = 200;
const NEAR_END_PX = 24;

export function Transcript({ blocks, state }: { blocks: Block[]; state: State }) {
  const [first, setFirst] = useState(Math.max(0, blocks.length - PAGE_BLOCKS));
  const scroller = useFollowing(blocks.findLastIndex((block) => block.kind === 'user'));
  const { phase, asked, activity, status } = state;
  const doing = asked.length > 0 ? undefined : phase.name === 'starting' ? t('Starting prill') : activity;
  return (
    <div ref={scroller} class="transcript" role="log" aria-label={t('Conversation')} aria-busy={!!doing} tabIndex={0}>
      <div class="blocks">
        {first > 0 && (
          <LinkButton label={t('Show earlier messages')} onPress={() => setFirst(Math.max(0, first - PAGE_BLOCKS))} />
        )}
        {blocks.length === 0 && phase.name === 'ready' && !doing && <Welcome />}
        {blocks.slice(first).map((block, index) => (
          <Drawn key={first + index} block={block} thinking={status?.thinking ?? 'folded'} />
        ))}
        {doing && (
          <p class="activity">
            <Icon name="loading" /> {doing}
          </p>
        )}
      </div>
    </div>
  );
}

/** Keeps the end in sight, from each new message of the user's until they scroll up or open a step. */
function useFollowing(lastMessage: number) {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return;
    let [isFollowing, top] = [true, element.scrollTop];
    const follow = () => isFollowing && element.scrollTo({ top: element.scrollHeight });
    element.onscroll = () => {
      const isAtEnd = element.scrollHeight - element.clientHeight - element.scrollTop < NEAR_END_PX;
      isFollowing = isAtEnd || (isFollowing && element.scrollTop >= top);
      top = element.scrollTop;
    };
    element.onclick = ({ target }) => {
      if (target instanceof Element && target.closest('details:not([open]) > summary')) isFollowing = false;
    };
    const sizes = new ResizeObserver(follow);
    for (const part of [element, ...element.children]) sizes.observe(part);
    return () => sizes.disconnect();
  }, [lastMessage]);
  return scroller;
}

function Welcome() {
  return (
    <div class="welcome">
      <p class="lead">{t('What shall we work on?')}</p>
      <p>{t('Type / for a command, @ for a file, or ! for a shell command.')}</p>
    </div>
  );
}

function Drawn({ block, thinking }: { block: Block; thinking: Thinking }) {
  return useMemo(() => draw(block, thinking), [block, thinking]);
}

function draw(block: Block, thinking: Thinking) {
  switch (block.kind) {
    case 'user':
      return (
        <div class="user" role="group" aria-label={t('Your message')}>
          {block.text && <p class="verbatim">{block.text}</p>}
          <Chips attachments={block.attachments} />
          <div class="pictures">
            {block.images.map(({ name, url }) => (
              <img src={url} alt={name} title={name} />
            ))}
          </div>
        </div>
      );
    case 'reply':
      return block.text.trim() ? <Markdown text={block.text} /> : null;
    case 'thinking':
      if (thinking === 'hidden' || !block.text.trim()) return null;
      return (
        <Step icon={<Icon name="lightbulb" />} name={t('Thinking')} title="" isOpen={thinking === 'shown'}>
          <p class="verbatim thought">{block.text.trim()}</p>
        </Step>
      );
    case 'output':
      return <Output text={block.text} />;
    case 'notice':
      return (
        <p class={`notice ${block.level}`}>
          <Icon name={block.level} />
          <Sentence text={block.text} />
        </p>
      );
    case 'tool':
      return <ToolStep tool={block} />;
    case 'child':
      return <ChildStep child={block.child} doing={block.doing} />;
  }
}

/** A slash command's text is laid out for a terminal. Names with their meanings can wrap in a narrow view. */
function Output({ text }: { text: string }) {
  if (text.startsWith('--- ')) return <Diff diff={text} />;
  const rows = pairs(text);
  if (!rows)
    return (
      <pre class="columns" tabIndex={0}>
        {text}
      </pre>
    );
  return (
    <dl class="pairs">
      {rows.map(([name, meaning]) => [
        <dt>{name}</dt>,
        <dd>
          <Sentence text={meaning} />
        </dd>,
      ])}
    </dl>
  );
}
