import { READING_MS } from '../shared/messages.ts';

/** Tells a yes that is meant from a double click, a held key, or a key that was on its way to another editor. */
export class Pause {
  private since = -Infinity;

  begin(now = performance.now()): void {
    this.since = now;
  }

  /** Each try begins it again, so a key that repeats never gets through. */
  admits(now = performance.now()): boolean {
    const isOver = now - this.since >= READING_MS;
    this.begin(now);
    return isOver;
  }
}
