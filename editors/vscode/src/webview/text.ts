/** Shows the characters that could hide or reorder part of a command or a diff. */
export function revealed(text: string): string {
  return text.replace(/(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\u200b\u2060\ufeff]/gu, (character) => {
    return `‹U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}›`;
  });
}

/** A program's output, less its colours. */
export function plain(output: string): string {
  // eslint-disable-next-line no-control-regex
  return output.replace(/\x1b\[[\d;?]*[A-Za-z]/g, '').trimEnd();
}

/** The rows of `text`, if it is exactly two columns. */
export function pairs(text: string): [string, string][] | undefined {
  const rows = text
    .split('\n')
    .filter(Boolean)
    .map((line) => line.trim().split(/ {2,}/));
  return rows.every((cells): cells is [string, string] => cells.length === 2) ? rows : undefined;
}

export type DiffLine = { kind: 'added' | 'removed' | 'same' | 'heading'; text: string };

/** It counts a hunk's lines, since a removed line can itself start with `-- `. prill may have cut the diff short. */
export function diffLines(diff: string): DiffLine[] {
  let [before, after] = [0, 0];
  return diff
    .replace(/\r?\n$/, '')
    .split(/\r?\n/)
    .map((text): DiffLine => {
      const hunk = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(text);
      if (hunk) [before, after] = [Number(hunk[1] ?? 1), Number(hunk[2] ?? 1)];
      if (hunk || before + after <= 0 || text.startsWith('\\')) return { kind: 'heading', text };
      if (!text.startsWith('+')) before -= 1;
      if (!text.startsWith('-')) after -= 1;
      return { kind: text.startsWith('+') ? 'added' : text.startsWith('-') ? 'removed' : 'same', text };
    });
}
