import './pipeline.css';

import { Link } from 'wouter';
import { usePipeline, useRun, useRuns } from '../../api/operations';
import { runHref } from '../../app/links';
import { formatInstant } from '../../data/days';
import { formatDuration } from '../../data/values';
import { Ago, StatusIcon } from '../../design/marks';
import { Loaded } from '../../design/states';
import { useParams } from '../../state/address';
import { RunActions } from './RunActions';
import { RunView } from './RunView';
import { TaskGraph } from './TaskGraph';

export default function PipelinePage() {
  const [params, runs, pipeline] = [useParams(), useRuns(), usePipeline()];
  const id = params.get('run') ?? runs.data?.runs[0]?.id;
  const run = useRun(id);
  const graph = (
    <div className="card task-graph">
      <Loaded query={pipeline}>{({ tasks }) => <TaskGraph planned={tasks} run={run.data} />}</Loaded>
    </div>
  );
  return (
    <div className="columns">
      <nav className="sidebar scroll list run-list" aria-label="Runs">
        <p className="eyebrow list-title">Runs</p>
        {pipeline.data?.nextRun && <p className="item muted small">Next: {formatInstant(pipeline.data.nextRun)}</p>}
        <Loaded query={runs}>
          {(list) =>
            list.runs.map((one) => (
              <Link
                key={one.id}
                className="item tall"
                href={runHref(one.id)}
                title={one.summary}
                aria-current={one.id === id}
              >
                <span className="row">
                  <StatusIcon status={one.status} />
                  <b className="grow truncate">{one.summary || 'Running'}</b>
                </span>
                <span className="muted small truncate" style={{ paddingLeft: 23 }}>
                  <Ago instant={one.startedAt} /> · {formatDuration(one.durationMs)} · {one.trigger}
                </span>
              </Link>
            ))
          }
        </Loaded>
      </nav>
      <div className="page">
        {id ? (
          <Loaded query={run}>{(shown) => <RunView run={shown} graph={graph} />}</Loaded>
        ) : (
          runs.data && (
            <>
              <header className="row">
                <div className="grow">
                  <h1>Pipeline</h1>
                  <p className="muted">It has not run yet.</p>
                </div>
                <RunActions />
              </header>
              {graph}
            </>
          )
        )}
      </div>
    </div>
  );
}
