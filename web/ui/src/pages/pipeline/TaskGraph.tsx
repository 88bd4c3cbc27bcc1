import { X } from 'lucide-react';
import { useEffect, useRef } from 'react';
import { Link } from 'wouter';
import type { PipelineTask, Run, Task } from '../../api/types';
import { checkHref, lineageHref } from '../../app/links';
import { formatCount, formatDuration, formatValue } from '../../data/values';
import { Button } from '../../design/controls';
import { StatusBadge, StatusIcon, toneOf } from '../../design/marks';
import { Empty } from '../../design/states';
import { FlowGraph } from '../../graph/FlowGraph';
import { setParams, useParams } from '../../state/address';
import { strategyOf } from './strategy';

function subtitleOf(task: Task): string {
  if (task.status !== 'succeeded') return task.status;
  if (task.strategy === 'unchanged') return 'unchanged';
  return `${task.strategy} · ${formatValue(task.rowsOut, 'integer', 'short')} row${task.rowsOut === 1 ? '' : 's'}`;
}

/** The project's tables as they are defined now, with what one run did to each. */
export function TaskGraph({ planned, run }: { planned: PipelineTask[]; run?: Run }) {
  const chosen = useParams().get('task');
  // A quarantine is filled by its silver table's task, so it is drawn only if a model reads it.
  const drawn = planned.filter(
    ({ name, layer }) => layer !== 'quarantine' || planned.some(({ inputs }) => inputs.includes(name)),
  );
  const taskOf = (name: string) => run?.tasks.find((task) => task.name === name);
  const nodes = drawn.map(({ name, layer }) => {
    const task = taskOf(name);
    const hasFailedCheck = run?.checks.some((check) => check.table === name && check.status === 'failed');
    const status = hasFailedCheck ? 'failed' : (task?.status ?? 'skipped');
    return {
      id: name,
      title: name,
      layer,
      isCurrent: name === chosen,
      subtitle: hasFailedCheck ? 'a check failed' : task ? subtitleOf(task) : layer,
      tone: toneOf(status),
      mark: <StatusIcon status={status} />,
      onPick: () => setParams({ task: name === chosen ? '' : name }),
    };
  });
  const links = drawn.flatMap(({ name, inputs }) =>
    inputs.map((from) => ({ from, to: name, strong: from === chosen || name === chosen })),
  );
  const detailed = drawn.find(({ name }) => name === chosen);
  return (
    <>
      {drawn.length === 0 ? (
        <Empty title="The project has no sources yet">
          <code>tarn add FILE</code> makes one.
        </Empty>
      ) : (
        <FlowGraph label="Graph of the tasks" nodes={nodes} links={links} />
      )}
      {detailed && <TaskDetail planned={detailed} task={taskOf(detailed.name)} checks={run?.checks ?? []} />}
    </>
  );
}

function TaskDetail({ planned, task, checks }: { planned: PipelineTask; task?: Task; checks: Run['checks'] }) {
  const card = useRef<HTMLElement>(null);
  useEffect(() => {
    card.current?.scrollIntoView({ block: 'nearest' });
  }, [planned.name]);
  const own = checks.filter((check) => check.table === planned.name);
  return (
    <aside ref={card} className="card task-detail" aria-label={planned.name}>
      <header>
        <h2 className="grow truncate">{planned.name}</h2>
        {task && <StatusBadge status={task.status} />}
        <Button icon={X} label="Close the task" onClick={() => setParams({ task: undefined })} />
      </header>
      <div className="card-body">
        {planned.description && <p className="muted">{planned.description}</p>}
        {task && (
          <dl className="facts">
            <dt>Strategy</dt>
            <dd>{strategyOf(task) ?? '–'}</dd>
            <dt>Reason</dt>
            <dd>{task.reason || '–'}</dd>
            <dt>Rows</dt>
            <dd>
              {formatCount(task.rowsIn)} in, {formatCount(task.rowsOut)} written, {formatCount(task.rowsRemoved)}{' '}
              removed
              {task.quarantined > 0 && `, ${formatCount(task.quarantined)} quarantined`}
            </dd>
            <dt>Took</dt>
            <dd>
              {formatDuration(task.durationMs)}
              {task.attempts > 1 && `, in ${task.attempts} attempts`}
            </dd>
          </dl>
        )}
        {own.map(({ name, status }) => (
          <Link key={name} className="row" href={checkHref(name)}>
            <StatusIcon status={status} /> <span className="truncate">{name.replace(`${planned.name}.`, '')}</span>
          </Link>
        ))}
        <Link href={lineageHref(planned.name)}>Lineage</Link>
      </div>
    </aside>
  );
}
