import type { Statement } from '../../api/types';
import { createSavedStore } from '../../state/store';

export interface PastQuery extends Statement {
  time: number;
  status: 'succeeded' | 'failed' | 'cancelled';
  durationMs: number;
  rows?: number;
  release?: number;
}

const mostKept = 300;
// The browser's storage is small, and drafts matter more.
const mostCharacters = 1_000_000;

/** Newest first. */
export const queryHistory = createSavedStore<PastQuery[]>('history', []);

export function remember(query: PastQuery) {
  let characters = 0;
  const all = [query, ...queryHistory.get()].slice(0, mostKept);
  queryHistory.set(all.filter((past) => (characters += past.sql.length) <= mostCharacters));
}
