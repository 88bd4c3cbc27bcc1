import { HeartPulse, LayoutDashboard } from 'lucide-react';
import { type CSSProperties, useMemo } from 'react';
import { Link, useParams as useRouteParams } from 'wouter';
import { useOverview } from '../../api/operations';
import { useDashboardCheck, useDashboards, useMetrics } from '../../api/queries';
import type { Dashboard, DashboardCheck, Metric } from '../../api/types';
import { preloadCharts } from '../../charts/Chart';
import { Empty, Loaded, Mistakes } from '../../design/states';
import { OneEdition } from '../../metrics/OneEdition';
import { Answered } from '../../metrics/PanelCard';
import { metricsNamed, useScope } from '../../metrics/scope';
import { ScopeBar } from '../../metrics/ScopeBar';
import { href, useRelease } from '../../state/address';
import { DashboardPanel } from './DashboardPanel';

preloadCharts();

export default function DashboardsPage() {
  const overview = useOverview().data;
  if (overview && !overview.lastRun) {
    return (
      <Empty icon={LayoutDashboard} title="Nothing to show yet">
        Dashboards fill once the <Link href="/pipeline">pipeline</Link> has run.
      </Empty>
    );
  }
  return (
    <OneEdition>
      <Dashboards />
    </OneEdition>
  );
}

/** On a phone, the list is one line that scrolls. */
const reveal = (link: HTMLElement | null) => link?.scrollIntoView({ block: 'nearest', inline: 'nearest' });

function Dashboards() {
  const { name } = useRouteParams<{ name?: string }>();
  const [list, metrics, release] = [useDashboards(), useMetrics(), useRelease()];
  const shown = list.data?.dashboards.find((dashboard) => !name || dashboard.name === name);
  const check = useDashboardCheck(shown?.name);
  return (
    <Loaded query={list}>
      {({ dashboards, mistakes }) => {
        return (
          <div className="columns">
            <nav className="sidebar list dashboard-list" aria-label="Dashboards">
              <p className="eyebrow">Dashboards</p>
              {dashboards.map((dashboard) => (
                <Link
                  key={dashboard.name}
                  className="item"
                  href={href(`/dashboards/${dashboard.name}`, { release })}
                  aria-current={dashboard === shown}
                  ref={dashboard === shown ? reveal : undefined}
                >
                  {dashboard.name === 'data_health' ? <HeartPulse /> : <LayoutDashboard />}
                  {dashboard.title}
                </Link>
              ))}
              {dashboards.length === 1 && (
                <p className="muted small">
                  Add your own as <code>dashboards/NAME.yml</code>.
                </p>
              )}
            </nav>
            <div key={shown?.name} className="page">
              <Mistakes mistakes={mistakes} />
              {shown ? (
                <Loaded query={metrics}>
                  {(known) => (
                    <Answered query={check}>
                      {(checked) => <DashboardView dashboard={shown} known={known.metrics} check={checked} />}
                    </Answered>
                  )}
                </Loaded>
              ) : (
                <Empty icon={LayoutDashboard} title={`There is no dashboard called ${name ?? ''}`} />
              )}
            </div>
          </div>
        );
      }}
    </Loaded>
  );
}

interface ViewProps {
  dashboard: Dashboard;
  known: Metric[];
  check: DashboardCheck;
}

function DashboardView({ dashboard, known, check }: ViewProps) {
  const metrics = useMemo(
    () =>
      metricsNamed(
        dashboard.panels.flatMap((panel) => panel.metrics),
        known,
      ),
    [dashboard, known],
  );
  const scope = useScope(dashboard, metrics);
  return (
    <>
      <header>
        <h1>{dashboard.title}</h1>
        <p className="muted">{dashboard.description}</p>
      </header>
      <ScopeBar scope={scope} metrics={metrics} featured={dashboard.filters} />
      <div className="panels">
        {dashboard.panels.map((panel, i) => (
          <div
            // After an edit, another panel may have this place. It must not take over this one's open dialog.
            key={JSON.stringify([i, panel])}
            className="stack"
            data-type={panel.type}
            data-better={panel.better}
            style={{ '--width': panel.width } as CSSProperties}
          >
            <DashboardPanel
              panel={panel}
              sql={check.queries.find(({ index }) => index === i)?.sql ?? panel.sql}
              scope={scope}
              known={known}
              problem={check.panels.find(({ index }) => index === i)?.problem}
            />
          </div>
        ))}
      </div>
    </>
  );
}
