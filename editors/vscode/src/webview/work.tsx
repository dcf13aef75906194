// What stays in sight round the text box: the goal and the todos, waiting input, and the status.

import { t } from '@vscode/l10n';

import { decompose } from '../shared/attachments.ts';
import type { State } from '../shared/messages.ts';
import type { Goal, Status, Todo } from '../shared/protocol.ts';
import { post } from './host.ts';
import { Icon, IconButton } from './parts.tsx';
import { Step } from './steps.tsx';

export function Plan({ todos, goal }: { todos: Todo[]; goal?: Goal }) {
  const open = todos.filter(({ status }) => status === 'pending' || status === 'in_progress');
  const done = todos.filter(({ status }) => status === 'completed').length;
  const current = open.find(({ status }) => status === 'in_progress') ?? open[0];
  const icons = {
    pending: { name: 'circle-large', label: t('Waiting') },
    in_progress: { name: 'arrow-circle-right', label: t('Running') },
    completed: { name: 'pass', label: t('Done') },
    cancelled: { name: 'circle-slash', label: t('Cancelled') },
  };
  return (
    <>
      {goal && <GoalStep goal={goal} />}
      {todos.length > 0 && (
        <Step
          icon={<Icon name="checklist" />}
          name={t('Todos {0}/{1}', done, done + open.length)}
          title={current?.content ?? ''}
        >
          <ul class="todos" tabIndex={0}>
            {todos.map(({ status, content }) => (
              <li class={status}>
                <Icon {...icons[status]} />
                {content}
              </li>
            ))}
          </ul>
        </Step>
      )}
    </>
  );
}

function GoalStep({ goal }: { goal: Goal }) {
  const name = goal.state === 'active' ? t('Goal') : goal.state === 'complete' ? t('Goal reached') : t('Goal on hold');
  return (
    <Step icon={<Icon name="target" />} name={name} title={goal.objective} glimpse={goal.reason ?? undefined}>
      <pre tabIndex={0}>{[goal.objective, goal.reason].filter(Boolean).join('\n\n')}</pre>
    </Step>
  );
}

export function Waiting({ waiting }: Pick<State, 'waiting'>) {
  if (waiting.length === 0) return null;
  return (
    <div class="waiting">
      <ul aria-label={t('Waiting messages')}>
        {waiting.map(({ text, delivery }) => (
          <li>
            <span class="name">{delivery === 'steer' ? t('Steering') : t('Queued')}</span>
            <span class="clipped">{decompose(text).text}</span>
          </li>
        ))}
      </ul>
      <IconButton icon="edit" label={t('Take back to edit')} onPress={() => post({ type: 'withdraw' })} />
      <IconButton icon="debug-step-over" label={t('Stop and send now')} onPress={() => post({ type: 'promote' })} />
    </div>
  );
}

export function StatusLine({ status }: { status: Status }) {
  const { context_tokens: used, window_tokens: size, spend, sandbox } = status;
  const number = new Intl.NumberFormat(document.documentElement.lang);
  const isUnpriced = spend.unpriced_replies > 0;
  const cost = `$${spend.priced_usd.toFixed(spend.priced_usd > 0 && spend.priced_usd < 0.01 ? 4 : 2)}`;
  return (
    <footer class="status">
      {['off', 'none'].includes(sandbox) && <span class="unguarded">{t('No sandbox')}</span>}
      {sandbox === 'partial' && <span class="unguarded">{t('Partial sandbox')}</span>}
      {size > 0 && (
        <span title={t('{0} of {1} tokens', number.format(used), number.format(size))}>
          {t('Context {0}%', Math.round((100 * used) / size))}
        </span>
      )}
      {spend.replies > 0 && <span>{!isUnpriced ? cost : spend.priced_usd > 0 ? `${cost}+` : t('Cost unknown')}</span>}
    </footer>
  );
}
