import { History, Play, SquareTerminal, Undo2 } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'wouter';
import { api } from '../../api/client';
import { useOperation, useReleaseDiff, useReleases } from '../../api/operations';
import { useIsOperator } from '../../api/queries';
import type { Release } from '../../api/types';
import { runHref } from '../../app/links';
import { formatInstant } from '../../data/days';
import { formatCount, plural } from '../../data/values';
import { Button, Field, Select } from '../../design/controls';
import { FormDialog } from '../../design/Dialog';
import { Ago } from '../../design/marks';
import { Empty, ErrorNote, Loaded, Note } from '../../design/states';
import { Stat, Stats } from '../../design/Stats';
import { toast } from '../../design/Toast';
import { href, setParams, useParams } from '../../state/address';
import { TableDiffs } from './TableDiffs';

export default function ReleasesPage() {
  const params = useParams();
  return (
    <Loaded query={useReleases()}>
      {({ releases, serving, hold }) => {
        const shown = releases.find(({ release }) => release === Number(params.get('show'))) ?? releases[0];
        if (!shown) {
          return (
            <Empty icon={History} title="No releases yet">
              The first run that passes its checks publishes one.
            </Empty>
          );
        }
        return (
          <div className="columns">
            <nav className="sidebar scroll list" style={{ flex: 'none' }} aria-label="Releases">
              <p className="eyebrow list-title">Releases</p>
              {releases.map((one) => (
                <Link
                  key={one.release}
                  className="item tall"
                  href={href('/releases', { show: one.release })}
                  aria-current={one === shown}
                >
                  <span className="row">
                    <b className="grow">Release {one.release}</b>
                    {one.release === serving && (
                      <span className="badge" data-tone="good">
                        Serving
                      </span>
                    )}
                    {one.expired && <span className="badge">Expired</span>}
                  </span>
                  <span className="muted small">
                    <Ago instant={one.time} /> ·{' '}
                    {one.restores ? `restores ${one.restores}` : plural(Object.keys(one.tables).length, 'table')}
                  </span>
                </Link>
              ))}
            </nav>
            <div key={shown.release} className="page">
              {hold && <HoldNote restored={hold.restored} />}
              <ReleaseView shown={shown} releases={releases} />
            </div>
          </div>
        );
      }}
    </Loaded>
  );
}

function HoldNote({ restored }: { restored: number }) {
  const isOperator = useIsOperator();
  const resume = useOperation(
    () => api.POST('/api/releases/resume'),
    () => toast('The next run will publish'),
  );
  return (
    <Note tone="warn">
      <div className="row">
        <p className="grow">
          Gold was rolled back to release {restored}, and runs publish nothing until an operator resumes.
        </p>
        {isOperator && (
          <Button icon={Play} disabled={resume.isPending} onClick={() => resume.mutate()}>
            Resume publishing
          </Button>
        )}
      </div>
      {resume.error && <ErrorNote error={resume.error} />}
    </Note>
  );
}

function ReleaseView({ shown, releases }: { shown: Release; releases: Release[] }) {
  const [params, isOperator] = [useParams(), useIsOperator()];
  const [isRollingBack, setRollingBack] = useState(false);
  const earlier = releases.filter(({ release, expired }) => release < shown.release && !expired);
  const base = earlier.find(({ release }) => release === Number(params.get('since'))) ?? earlier[0];
  return (
    <>
      <header className="row wrap">
        <div className="grow">
          <h1>Release {shown.release}</h1>
          <p className="muted">
            {formatInstant(shown.time)}
            {shown.runId && (
              <>
                {' '}
                · <Link href={runHref(shown.runId)}>its run</Link>
              </>
            )}
            {shown.restores && ` · ${shown.by ?? 'an operator'} restored release ${shown.restores}`}
            {shown.reason && `: ${shown.reason}`}
          </p>
        </div>
        {base && !shown.expired && (
          <Select
            label="Compare with"
            value={base.release}
            options={earlier.map(({ release }) => ({ value: release, label: `Since release ${release}` }))}
            onChange={(since) => setParams({ since })}
          />
        )}
        {!shown.expired && (
          <Link className="button" href={href('/sql', { release: shown.release })}>
            <SquareTerminal /> Query it
          </Link>
        )}
        {isOperator && !shown.expired && shown !== releases[0] && (
          <Button icon={Undo2} onClick={() => setRollingBack(true)}>
            Roll back to it
          </Button>
        )}
      </header>
      {base && !shown.expired ? (
        <Changes from={base.release} to={shown} />
      ) : (
        <Empty
          icon={History}
          title={shown.expired ? 'Its rows are no longer kept' : 'There is no earlier release to compare with'}
        >
          It has {Object.keys(shown.tables).join(', ')}.
        </Empty>
      )}
      {isRollingBack && <RollbackDialog number={shown.release} onClose={() => setRollingBack(false)} />}
    </>
  );
}

function Changes({ from, to }: { from: number; to: Release }) {
  return (
    <Loaded query={useReleaseDiff(from, to.release)}>
      {({ tables }) => {
        const total = (kind: 'added' | 'updated' | 'removed') =>
          formatCount(tables.reduce((sum, table) => sum + table[kind], 0));
        return (
          <>
            <Stats>
              <Stat label="Tables changed">{tables.length}</Stat>
              <Stat label="Rows added">{total('added')}</Stat>
              <Stat label="Rows updated">{total('updated')}</Stat>
              <Stat label="Rows removed">{total('removed')}</Stat>
            </Stats>
            <TableDiffs tables={tables} />
          </>
        );
      }}
    </Loaded>
  );
}

function RollbackDialog({ number, onClose }: { number: number; onClose: () => void }) {
  const request = useOperation(
    (reason: string) => api.POST('/api/releases/{number}/rollback', { params: { path: { number } }, body: { reason } }),
    (made) => {
      onClose();
      setParams({ show: made.release, since: undefined });
    },
  );
  return (
    <FormDialog
      title={`Roll back to release ${number}?`}
      verb="Roll back"
      request={request}
      onSubmit={(field) => request.mutate(field('reason'))}
      onClose={onClose}
    >
      <p className="muted">
        A new release gives every reader the rows of release {number}. Runs then publish nothing until you resume.
      </p>
      <Field label="Reason" name="reason" required />
    </FormDialog>
  );
}
