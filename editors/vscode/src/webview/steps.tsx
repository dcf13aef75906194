// A tool call, a thought or a sub-agent: one line that opens.

import { t } from '@vscode/l10n';
import type { ComponentChildren } from 'preact';

import type { Tool } from '../shared/messages.ts';
import type { Child } from '../shared/protocol.ts';
import { Diff, Tally } from './diff.tsx';
import { post } from './host.ts';
import { Markdown } from './markdown.tsx';
import { Icon, LinkButton } from './parts.tsx';
import { plain } from './text.ts';

const GLIMPSE_LINES = 4;

interface StepProps {
  icon: ComponentChildren;
  name: string;
  title: string;
  outcome?: ComponentChildren;
  /** Shown under the line while it is closed. */
  glimpse?: string;
  isOpen?: boolean;
  children: ComponentChildren;
}

export function Step({ icon, name, title, outcome, glimpse, isOpen, children }: StepProps) {
  return (
    <div class="step">
      <details open={isOpen || undefined}>
        <summary title={title}>
          {icon}
          <span class="name">{name}</span>
          <span class="clipped">{title}</span>
          {outcome}
          <Icon name="chevron-right" />
        </summary>
        <div class="body">{children}</div>
      </details>
      {glimpse && <p class="glimpse verbatim">{glimpse}</p>}
    </div>
  );
}

function StateIcon({ state }: { state: Tool['state'] }) {
  const icons = {
    pending: { name: 'circle', label: t('Waiting') },
    running: { name: 'loading', label: t('Running') },
    ok: { name: 'check', label: t('Done') },
    error: { name: 'close', label: t('Failed') },
  };
  return <Icon {...icons[state]} />;
}

function verb(tool: string): string {
  const verbs = new Map([
    ['', '$'],
    ['read_file', t('Read')],
    ['write_file', t('Write')],
    ['edit_file', t('Edit')],
    ['delete_file', t('Delete')],
    ['list_files', t('List')],
    ['search', t('Search')],
    ['run_command', t('Run')],
    ['web_search', t('Search the web')],
    ['web_fetch', t('Fetch')],
    ['task', t('Delegate')],
  ]);
  return verbs.get(tool) ?? tool.replace(/^mcp__(.+?)__/, '$1: ');
}

export function ToolStep({ tool }: { tool: Tool }) {
  const { name, title, state, diff, path } = tool;
  // The list of todos, or the sub-agent's own line, shows what these did.
  if (['todowrite', 'todoread', 'task'].includes(name) && state !== 'error') return null;
  const output = plain(tool.output);
  const [lines, isCommand] = [output.split('\n'), name === 'run_command'];
  const glimpse = (isCommand ? lines.slice(-GLIMPSE_LINES) : lines.slice(0, GLIMPSE_LINES)).join('\n');
  return (
    <Step
      icon={<StateIcon state={state} />}
      name={verb(name)}
      title={title}
      outcome={diff && <Tally diff={diff} />}
      glimpse={state === 'ok' ? undefined : glimpse}
      isOpen={name === ''}
    >
      {diff ? (
        <Diff diff={diff} isOfOneFile />
      ) : (
        <pre tabIndex={0}>{isCommand ? `$ ${title}\n${output}` : output || title}</pre>
      )}
      {path && state === 'ok' && ['read_file', 'write_file', 'edit_file'].includes(name) && (
        <LinkButton label={t('Open File')} onPress={() => post({ type: 'openFile', path })} />
      )}
    </Step>
  );
}

const CHILD_STATES: Record<string, Tool['state']> = {
  queued: 'pending',
  waiting: 'pending',
  running: 'running',
  completed: 'ok',
};

export function ChildStep({ child, doing }: { child: Child; doing: string }) {
  const icon = <StateIcon state={CHILD_STATES[child.state] ?? 'error'} />;
  return (
    <Step icon={icon} name={`${child.agent} ${child.id}`} title={child.title} glimpse={doing}>
      <Markdown text={child.report ?? child.title} />
    </Step>
  );
}
