import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Run, Task } from '../../api/types';
import { checkHref } from '../../app/links';
import { formatInstant } from '../../data/days';
import { formatCount, formatDuration } from '../../data/values';
import { GateLink, RunDeliveries, UntakenFiles } from '../../deliveries/RunFiles';
import { StatusBadge, StatusIcon } from '../../design/marks';
import { Note, Sentence } from '../../design/states';
import { Stat, Stats } from '../../design/Stats';
import { href, setParams, useParams } from '../../state/address';
import { BackfillProgress } from './BackfillProgress';
import { AcceptButton, RunActions } from './RunActions';
import { strategyOf } from './strategy';

const triggers: Record<string, string> = {
  manual: 'from the command line',
  api: 'through the server',
  schedule: 'on schedule',
  watch: 'for a change',
};

function originOf({ trigger, startedBy, process }: Run): string {
  const parts = ['started', triggers[trigger], startedBy && `by ${startedBy}`, process && `in process ${process}`];
  return parts.filter(Boolean).join(' ');
}

export function RunView({ run, graph }: { run: Run; graph: ReactNode }) {
  const isRunning = run.status === 'running';
  // Rows are added up when a run ends, which one that was killed never did.
  const total = (rows: number) => (isRunning || run.tasks.length === 0 ? '–' : formatCount(rows));
  const failed = run.checks.filter((check) => check.status === 'failed');
  const passed = run.checks.filter((check) => check.status === 'passed');
  return (
    <>
      <header className="row">
        <div className="grow">
          <div className="row wrap">
            <h1>{run.summary}</h1>
            <StatusBadge status={run.status} />
          </div>
          <p className="muted">
            {formatInstant(run.startedAt)} · {originOf(run)} · {run.id}
            {run.published && (
              <>
                {' '}
                · <ChangesLink run={run} />
              </>
            )}
          </p>
        </div>
        <RunActions />
      </header>
      {run.backfill && <BackfillProgress backfill={run.backfill} isRunning={isRunning} />}
      {run.error && run.status !== 'stopped' && (
        <Note tone="bad">
          <p>{run.error}</p>
        </Note>
      )}
      {run.tasks.map(
        ({ name, error }) =>
          error && (
            <Note key={name} tone="bad">
              <b>{name}</b>
              <code>{error}</code>
            </Note>
          ),
      )}
      {failed.map(({ name, message = '', remedy }) => (
        <Note key={name} tone="bad">
          <div className="row">
            <p className="grow">
              <Link href={checkHref(name)}>{name}</Link>: {message}
              {remedy && (
                <span className="muted">
                  <br />
                  <Sentence text={remedy} />
                </span>
              )}
            </p>
            <AcceptButton check={name} runId={run.id} />
          </div>
        </Note>
      ))}
      <GateLink run={run.id} />
      <UntakenFiles />
      <Stats>
        <Stat label="Took">{formatDuration(run.durationMs)}</Stat>
        <Stat label="Rows read">{total(run.rowsIn)}</Stat>
        <Stat label="Rows written">{total(run.rowsOut)}</Stat>
        <Stat label="Quarantined">{total(run.quarantined)}</Stat>
        <Stat label="Checks passed" tone={failed.length > 0 && 'bad'}>
          {run.checks.length > 0 ? `${passed.length} of ${run.checks.length}` : '–'}
        </Stat>
      </Stats>
      {graph}
      {run.tasks.length > 0 && <TaskTable run={run} />}
      {!isRunning && <RunDeliveries run={run.id} />}
    </>
  );
}

/** A backfill makes a release for each day that changes gold, so its changes are those since before the first. */
function ChangesLink({ run: { release, firstRelease = release } }: { run: Run }) {
  const link = (text: string, since?: number) => <Link href={href('/releases', { show: release, since })}>{text}</Link>;
  if (firstRelease === release) return link('what it changed');
  return firstRelease > 1 ? link('what it changed', firstRelease - 1) : link('its last release');
}

function TaskTable({ run }: { run: Run }) {
  const chosen = useParams().get('task');
  const count = (rows: number) => (rows > 0 ? formatCount(rows) : <span className="muted">–</span>);
  return (
    <section className="card" style={{ overflow: 'auto' }} aria-label="Tasks">
      <table className="table">
        <thead>
          <tr>
            <th scope="col">Task</th>
            <th scope="col">Strategy, and why</th>
            {['In', 'Written', 'Removed', 'Took'].map((name) => (
              <th key={name} scope="col" className="numeric">
                {name}
              </th>
            ))}
            <th scope="col">When</th>
          </tr>
        </thead>
        <tbody>
          {run.tasks.map((task) => (
            <tr key={task.name} aria-current={task.name === chosen}>
              <th scope="row">
                <button type="button" className="row link" onClick={() => setParams({ task: task.name })}>
                  <StatusIcon status={task.status} /> {task.name}
                </button>
              </th>
              <td className="truncate task-reason">
                <span className="badge" data-tone={task.strategy === 'incremental' ? 'accent' : 'neutral'}>
                  {strategyOf(task) ?? task.status}
                </span>{' '}
                <span className="muted">{task.reason}</span>
              </td>
              <td className="numeric">{count(task.rowsIn)}</td>
              <td className="numeric">{count(task.rowsOut)}</td>
              <td className="numeric">{count(task.rowsRemoved)}</td>
              <td className="numeric">{formatDuration(task.durationMs)}</td>
              <td>
                <Timeline run={run} task={task} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

/** Where a task lay within its run. */
function Timeline({ run, task }: { run: Run; task: Task }) {
  const percent = (ms: number) => `${Math.min((100 * ms) / (run.durationMs || 1), 99)}%`;
  return (
    <span className="timeline" data-layer={task.layer}>
      {task.startedAt && (
        <i
          style={{
            left: percent(Date.parse(task.startedAt) - Date.parse(run.startedAt)),
            width: percent(task.durationMs),
          }}
        />
      )}
    </span>
  );
}
