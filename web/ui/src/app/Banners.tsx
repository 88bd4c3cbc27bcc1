import { History, TriangleAlert, Unplug } from 'lucide-react';
import { Link } from 'wouter';
import { problemOf } from '../api/client';
import { useOverview } from '../api/operations';
import { useCatalog } from '../api/queries';
import type { Obstacle } from '../api/types';
import { formatInstant } from '../data/days';
import { Sentence } from '../design/states';
import { href, useParams, useRelease } from '../state/address';
import { checkHref, runHref } from './links';
import type { Page } from './pages';

function wayTo({ kind, name }: Obstacle, run = ''): [string, string] {
  if (kind === 'check') return [checkHref(name), 'See the check'];
  return kind === 'rollback'
    ? ['/releases', 'See releases']
    : [runHref(run, kind === 'task' ? name : ''), 'See the run'];
}

/** Says when what is on show is not the present: gold is held back, the release is an old one, or the server is gone. */
export function Banners({ page }: { page: Page }) {
  const [overview, params, pinned, newest] = [useOverview(), useParams(), useRelease(), useCatalog().data?.release];
  const [obstacle, ...others] = overview.data?.heldBack ?? [];
  const [link = '', linkText] = obstacle ? wayTo(obstacle, overview.data?.lastRun?.id) : [];
  return (
    <>
      {problemOf(overview.error)?.code === 'unreachable' && (
        <aside className="row banner" data-tone="bad" aria-label="Connection">
          <Unplug />
          <p>
            <b>The server cannot be reached.</b> This page will carry on when it is back.
          </p>
        </aside>
      )}
      {obstacle && (
        <aside className="row banner" data-tone="warn" aria-label="Gold is held back">
          <TriangleAlert />
          <p className="grow truncate" title={obstacle.message}>
            <b>Gold is held back{obstacle.since && ` since ${formatInstant(obstacle.since)}`}.</b>{' '}
            {obstacle.kind === 'check' || obstacle.kind === 'task' ? (
              `${obstacle.name}: ${obstacle.message}`
            ) : (
              <Sentence text={obstacle.message} />
            )}
          </p>
          {others.length > 0 && <span className="muted">and {others.length} more</span>}
          <Link href={link}>{linkText}</Link>
        </aside>
      )}
      {page.readsGold && pinned && newest !== undefined && pinned !== newest && (
        <aside className="row banner" data-tone="accent" aria-label="An earlier release">
          <History />
          <p className="grow">
            <b>You are reading release {pinned}.</b> The newest is {newest}.
          </p>
          <Link href={href(location.pathname, { release: undefined }, params.toString())}>Back to the newest</Link>
        </aside>
      )}
    </>
  );
}
