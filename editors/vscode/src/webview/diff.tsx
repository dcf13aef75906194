import { diffLines, revealed } from './text.ts';

/** `isOfOneFile` leaves out the file's names, which are shown elsewhere. */
export function Diff({ diff, isOfOneFile }: { diff: string; isOfOneFile?: boolean }) {
  const lines = diffLines(diff);
  const hasOneHeading = lines.filter(({ kind, text }) => kind === 'heading' && text.startsWith('--- ')).length === 1;
  return (
    <pre class="diff" tabIndex={0}>
      {lines.slice(isOfOneFile && hasOneHeading ? 2 : 0).map(({ kind, text }) => (
        <span class={kind}>{revealed(text)}</span>
      ))}
    </pre>
  );
}

export function Tally({ diff }: { diff: string }) {
  const lines = diffLines(diff);
  const count = (wanted: string) => lines.filter(({ kind }) => kind === wanted).length;
  return (
    <span class="tally">
      <span class="plus">+{count('added')}</span> <span class="minus">−{count('removed')}</span>
    </span>
  );
}
