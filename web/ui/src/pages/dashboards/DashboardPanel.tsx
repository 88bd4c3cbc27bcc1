import { useMemo } from 'react';
import { ApiError } from '../../api/client';
import type { Metric, Panel, Problem } from '../../api/types';
import { grains } from '../../data/days';
import { labelOf } from '../../data/values';
import { ErrorNote } from '../../design/states';
import type { Filter } from '../../metrics/filters';
import { PanelCard } from '../../metrics/PanelCard';
import {
  FigurePanel,
  FunnelPanel,
  HeatmapPanel,
  MissingPanel,
  RankingPanel,
  TablePanel,
  TrendPanel,
} from '../../metrics/panels';
import { dimensionsOf, metricsNamed, named, type Subject } from '../../metrics/scope';
import { oneOf } from '../../state/address';
import { ChecksPanel, FailingRowsPanel, QuarantinePanel } from './HealthPanels';
import { type Props, QueryPanel } from './QueryPanel';

export function DashboardPanel({
  known,
  problem,
  sql,
  ...props
}: Props & { known: Metric[]; problem?: Problem; sql?: string }) {
  if (problem) return <MistakenPanel panel={props.panel} known={known} problem={problem} />;
  if (props.panel.type === 'checks') return <ChecksPanel {...props} />;
  if (props.panel.type === 'failing_rows') return <FailingRowsPanel {...props} />;
  if (props.panel.type === 'quarantine') return <QuarantinePanel {...props} />;
  return sql ? <QueryPanel {...props} sql={sql} /> : <MetricPanel {...props} known={known} />;
}

function subjectOf(panel: Panel, known: Metric[]): Subject {
  const metrics = metricsNamed(panel.metrics, known);
  const spelt = (name: string) => named(name, dimensionsOf(metrics))?.name ?? name;
  const filtersOf = (fixed: Panel['where'], op: Filter['op']) =>
    Object.entries(fixed).map(([name, values]) => ({ dimension: spelt(name), op, values }));
  return {
    metrics,
    by: panel.by.map(spelt),
    where: [...filtersOf(panel.where, 'in'), ...filtersOf(panel.whereNot, 'not_in')],
    allTime: panel.allTime,
  };
}

function titleOf({ metrics, by }: Subject): string {
  const shown = metrics.map((metric) => metric.label).join(', ');
  const dimensions = by.map((name) => (named(name, dimensionsOf(metrics))?.label ?? name).toLowerCase());
  return by.length > 0 ? `${shown} by ${dimensions.join(' and ')}` : shown;
}

/** It asks for no numbers, since they may be plausible and wrong. */
function MistakenPanel({ panel, known, problem }: { panel: Panel; known: Metric[]; problem: Problem }) {
  const subject = subjectOf(panel, known);
  const shown = subject.metrics.length > 0 ? titleOf(subject) : labelOf(panel.metrics[0] ?? panel.type);
  const query = {
    data: new ApiError(problem),
    error: null,
    isPlaceholderData: false,
    refetch: () => Promise.resolve(),
  };
  return (
    <PanelCard title={panel.title ?? shown} query={query}>
      {(error) => <ErrorNote error={error} />}
    </PanelCard>
  );
}

function MetricPanel({ panel, scope, known }: Props & { known: Metric[] }) {
  const subject = useMemo(() => subjectOf(panel, known), [panel, known]);
  const missing = panel.metrics.find((name) => !named(name, known));
  if (missing) return <MissingPanel name={missing} title={panel.title} />;
  const props = {
    scope,
    subject,
    format: panel.format,
    limit: panel.limit,
    grain: oneOf(panel.grain, grains),
    title: panel.title ?? titleOf(subject),
    description: panel.description ?? subject.metrics[0]?.description,
  };
  switch (panel.type) {
    case 'figure':
      return <FigurePanel {...props} />;
    case 'bar':
      return subject.by.length > 0 ? <RankingPanel {...props} /> : <TrendPanel {...props} type="bar" />;
    case 'table':
      return <TablePanel {...props} />;
    case 'heatmap':
      return <HeatmapPanel {...props} />;
    case 'funnel':
      return <FunnelPanel {...props} />;
    default:
      return <TrendPanel {...props} type={panel.type === 'area' ? 'area' : 'line'} />;
  }
}
