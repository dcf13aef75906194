// Approvals and questions. A button never takes the focus by itself, so a stray key approves nothing.

import { t } from '@vscode/l10n';
import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';

import { READING_MS, type Asked, type Question } from '../shared/messages.ts';
import type { Decision, Effect, Reach } from '../shared/protocol.ts';
import { Chooser, Field } from './answers.tsx';
import { Diff, Tally } from './diff.tsx';
import { post } from './host.ts';
import { Button, IconButton, LinkButton, Sentence } from './parts.tsx';
import { revealed } from './text.ts';

type Approval = Exclude<Asked, Question>;
type Decide = (decision: Decision) => void;

export function AskedCard({ asked, others }: { asked: Asked; others: number }) {
  const decide: Decide = (decision) => post({ type: 'decide', id: asked.id, decision });
  const refuse = () => decide({ answer: 'refuse' });
  const isApproval = asked.type === 'approval_requested';
  const title = revealed(isApproval ? approvalTitle(asked) : asked.text);
  return (
    <section
      class="card"
      aria-label={title}
      onKeyDown={(event) => event.key === 'Escape' && !event.isComposing && refuse()}
    >
      <header>
        <strong>{title}</strong>
        {others > 0 && <span class="detail">{t('{0} more', others)}</span>}
        {!isApproval && asked.form !== 'confirm' && <IconButton icon="close" label={t('Cancel')} onPress={refuse} />}
      </header>
      {isApproval ? (
        <ApprovalBody approval={asked} decide={decide} />
      ) : (
        <QuestionBody question={asked} decide={decide} />
      )}
    </section>
  );
}

/** A card can take another's place under the pointer, as when a request is withdrawn and made anew. */
function useIsNew(): boolean {
  const [isNew, setNew] = useState(true);
  useEffect(() => {
    const timer = setTimeout(() => setNew(false), READING_MS);
    return () => clearTimeout(timer);
  }, []);
  return isNew;
}

function ApprovalBody({ approval, decide }: { approval: Approval; decide: Decide }) {
  const { id, intent, why, hasPreview } = approval;
  const { effect } = intent;
  const warning = reachWarning(intent.reach);
  const isNew = useIsNew();
  return (
    <>
      {effect.kind === 'write' || effect.kind === 'delete' ? (
        <p class="file" title={effect.path}>
          <span>{revealed(intent.title)}</span>
          {effect.kind === 'write' && <Tally diff={effect.diff} />}
          {hasPreview && <LinkButton label={t('Show Diff')} onPress={() => post({ type: 'showDiff', id })} />}
        </p>
      ) : (
        <pre tabIndex={0}>{revealed(subject(effect) ?? intent.title)}</pre>
      )}
      {effect.kind === 'write' && !hasPreview && <Diff diff={effect.diff} />}
      {warning && <p class="caution">{warning}</p>}
      {why && (
        <p class="detail">
          <Sentence text={t('Asked because: {0}', revealed(why))} />
        </p>
      )}
      <YesOrNo yes={t('Approve')} no={t('Reject')} takesReason decide={decide}>
        {approval.can_remember && (
          <p class="always">
            <span class="detail">{t('Always approve this in:')}</span>
            <LinkButton
              label={t('this conversation')}
              isDisabled={isNew}
              onPress={() => decide({ answer: 'allow_for_conversation' })}
            />
            <LinkButton
              label={t('this project')}
              isDisabled={isNew}
              onPress={() => decide({ answer: 'allow_for_project' })}
            />
          </p>
        )}
      </YesOrNo>
    </>
  );
}

function QuestionBody({ question, decide }: { question: Question; decide: Decide }) {
  const answer = (text: string) => decide({ answer: 'answer', text });
  return (
    <>
      {question.detail && <pre tabIndex={0}>{revealed(question.detail)}</pre>}
      {question.diff && <Diff diff={question.diff} />}
      {question.form === 'confirm' && (
        <YesOrNo yes={t('Yes')} no={t('No')} takesReason={question.takes_reason} decide={decide} />
      )}
      {question.form === 'text' && (
        <Field label={question.text} action={t('OK')} isSecret={question.is_secret} onAnswer={answer} />
      )}
      {question.form === 'choose' && (
        <Chooser label={question.text} items={question.items} takesOther={question.takes_other} onAnswer={answer} />
      )}
    </>
  );
}

interface YesOrNoProps {
  yes: string;
  no: string;
  takesReason?: boolean;
  decide: Decide;
  children?: ComponentChildren;
}

function YesOrNo({ yes, no, takesReason, decide, children }: YesOrNoProps) {
  const [isExplaining, setExplaining] = useState(false);
  const isNew = useIsNew();
  const refuse = (reason = '') => decide({ answer: 'refuse', reason: reason.trim() || null });
  if (isExplaining) return <Field label={t('Tell prill what to do instead')} action={no} isWanted onAnswer={refuse} />;
  return (
    <>
      <div class="buttons">
        <Button isPrimary label={yes} isDisabled={isNew} onPress={() => decide({ answer: 'allow' })} />
        <Button label={no} onPress={refuse} />
        {takesReason && <Button label={t('Say Why Not…')} onPress={() => setExplaining(true)} />}
      </div>
      {children}
    </>
  );
}

function approvalTitle({ intent: { effect }, tool, child }: Approval): string {
  const question = effectQuestion(effect) ?? t('Allow {0}?', tool);
  return child ? t('Sub-agent {0}: {1}', child, question) : question;
}

function effectQuestion(effect: Effect): string | undefined {
  switch (effect.kind) {
    case 'read':
      return t('Read this?');
    case 'write':
      return t('Make this change?');
    case 'delete':
      return t('Delete this?');
    case 'command':
      return effect.background ? t('Run this command in the background?') : t('Run this command?');
    case 'process_input':
      return t('Type this into a running process?');
    case 'fetch':
      return t('Fetch from {0}?', effect.host);
    case 'web_search':
      return t('Search the web with {0}?', effect.provider);
    case 'mcp':
      return t('Use {0} on the MCP server {1}?', effect.tool, effect.server);
  }
}

/** All that the answer is about, with nothing shortened. */
function subject(effect: Effect): string | undefined {
  switch (effect.kind) {
    case 'read':
      return effect.path;
    case 'command':
      return effect.command;
    case 'process_input':
      // Whether it ends in Enter decides whether it runs.
      return `$ ${effect.command}\n› ${effect.input.replaceAll('\n', '⏎\n')}`;
    case 'fetch':
      return [effect.url, effect.private].filter(Boolean).join('\n');
    case 'web_search':
      return effect.query;
    case 'mcp':
      return effect.arguments;
  }
}

function reachWarning(reach: Reach): string | undefined {
  switch (reach.kind) {
    case 'unconfined':
      return t('No sandbox holds it.');
    case 'network':
      return t('It gets the network: {0}', revealed(reach.reason));
    case 'outside':
      return t('It goes outside the sandbox: {0}', revealed(reach.reason));
  }
}
