import { t } from '@vscode/l10n';
import { useState } from 'preact/hooks';

import type { Block, Phase, Remedy, State } from '../shared/messages.ts';
import { AskedCard } from './asked.tsx';
import { Composer } from './composer.tsx';
import { useDrop } from './files.ts';
import { post, useMessage } from './host.ts';
import { Button } from './parts.tsx';
import { Transcript } from './transcript.tsx';
import { Plan, StatusLine, Waiting } from './work.tsx';

const STARTING: State = {
  phase: { name: 'starting' },
  canStop: false,
  waiting: [],
  asked: [],
  todos: [],
  attachments: [],
};

export function App() {
  const [{ state, blocks, epoch }, setShown] = useState({ state: STARTING, blocks: [] as Block[], epoch: 0 });
  useMessage((message) => {
    if (message.type !== 'update') return;
    setShown((old) => {
      const blocks = old.blocks.slice(0, message.length);
      for (const [index, block] of message.changed) blocks[index] = block;
      return { state: message.state, blocks, epoch: message.epoch };
    });
  });
  const isDropping = useDrop();
  const [asked] = state.asked;
  const prompts = blocks.flatMap((block) => (block.kind === 'user' && block.text ? [block.text] : []));
  return (
    <>
      <Transcript key={epoch} blocks={blocks} state={state} />
      <div class={isDropping ? 'dock dropping' : 'dock'}>
        <Plan todos={state.todos} goal={state.goal} />
        <Waiting waiting={state.waiting} />
        <div aria-live="polite" class="questions">
          {asked && <AskedCard key={asked.id} asked={asked} others={state.asked.length - 1} />}
        </div>
        {state.phase.name === 'halted' && <Halted {...state.phase} />}
        <Composer state={state} prompts={prompts} />
        {state.status && <StatusLine status={state.status} />}
      </div>
    </>
  );
}

function Halted({ cause, detail, remedies }: Extract<Phase, { name: 'halted' }>) {
  const labels: Record<Remedy, string> = {
    restart: t('Restart'),
    choosePath: t('Set the Path'),
    openSettings: t('Open Settings'),
    showLog: t('Show Log'),
    manageTrust: t('Manage Trust'),
    openFolder: t('Open Folder'),
  };
  return (
    <section class="card" role="alert">
      <p>{cause}</p>
      {detail && <pre tabIndex={0}>{detail}</pre>}
      <div class="buttons">
        {remedies.map((remedy, index) => (
          <Button isPrimary={index === 0} label={labels[remedy]} onPress={() => post({ type: 'remedy', remedy })} />
        ))}
      </div>
    </section>
  );
}
