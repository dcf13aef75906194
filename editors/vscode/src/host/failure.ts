import type { Remedy } from '../shared/messages.ts';

/** Why there is no session, in words for the user, with what they can do about it. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly remedies: Remedy[],
    readonly detail?: string,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
