import { runSql } from '../../api/queries';
import { token } from '../../api/session';
import type { Result, Statement } from '../../api/types';
import { createStore, useStore } from '../../state/store';
import { remember } from './history';
import { refine, type Refinement, unrefined } from './refine';

export interface Request {
  /** As it was written. */
  statement: Statement;
  release?: number;
  maxRows: number;
  /** Where the statement began in the editor, if it came from there as it is. */
  offset?: number;
}

/** A request that has been answered. */
export interface Answer extends Request {
  /** The same for as long as the statement is only refined. */
  id: number;
  refinement: Refinement;
  /** What was run: the statement with its refinement. */
  refined: Statement;
  result: Result;
}

/** What a tab has run. It outlasts a visit to another tab or page. */
export interface Execution {
  running?: { since: number; cancel: () => void };
  /** The last good answer, which stays on show beside a later failure. */
  answer?: Answer;
  failure?: Request & { error: Error };
}

const executions = createStore<Record<string, Execution | undefined>>({});
const idle: Execution = {};
let answers = 0;

token.subscribe(() => Object.keys(executions.get()).forEach(forgetExecution));

export const useExecution = (tab: string) => useStore(executions)[tab] ?? idle;

function update(tab: string, change: Execution) {
  executions.set({ ...executions.get(), [tab]: { ...executions.get()[tab], ...change } });
}

export function forgetExecution(tab: string) {
  executions.get()[tab]?.running?.cancel();
  executions.set({ ...executions.get(), [tab]: undefined });
}

/** Ending the request is what cancels it: the server then interrupts DuckDB. */
async function send(tab: string, asked: Omit<Answer, 'result'>): Promise<Result | 'failed' | 'cancelled'> {
  const controller = new AbortController();
  const running = { since: Date.now(), cancel: () => controller.abort() };
  const settle = (change: Execution) => {
    if (executions.get()[tab]?.running === running) update(tab, { ...change, running: undefined });
  };
  executions.get()[tab]?.running?.cancel();
  update(tab, { running, failure: undefined });
  try {
    const result = await runSql(asked.refined, { release: asked.release, maxRows: asked.maxRows }, controller.signal);
    settle({ answer: { ...asked, result } });
    return result;
  } catch (error) {
    const cancelled = controller.signal.aborted;
    settle({ failure: { ...asked, error: cancelled ? new Error('the query was cancelled') : (error as Error) } });
    return cancelled ? 'cancelled' : 'failed';
  }
}

export async function execute(tab: string, request: Request) {
  const time = Date.now();
  const outcome = await send(tab, { ...request, id: ++answers, refinement: unrefined, refined: request.statement });
  remember(
    typeof outcome === 'string'
      ? { ...request.statement, time, status: outcome, durationMs: Date.now() - time, release: request.release }
      : {
          ...request.statement,
          time,
          status: 'succeeded',
          durationMs: outcome.elapsedMs,
          rows: outcome.rowCount,
          release: outcome.release,
        },
  );
}

/** Runs an answer's statement again with another sort, filters or limit, on the release that it read. */
export function reexecute(tab: string, answer: Answer, change: Partial<Pick<Answer, 'refinement' | 'maxRows'>>) {
  const { result, ...asked } = { ...answer, ...change };
  const refined = refine(asked.statement, result.columns, asked.refinement);
  void send(tab, { ...asked, refined, release: result.release, offset: undefined });
}
