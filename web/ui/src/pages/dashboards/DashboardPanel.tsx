import { useMemo } from 'react';
import { useQuarantine, useSql } from '../../api/queries';
import type { Metric, Panel, Result } from '../../api/types';
import { Chart } from '../../charts/Chart';
import { BarList, barsOf, Funnel } from '../../charts/figures';
import { plotOf } from '../../charts/plot';
import { FrameTable, Heatmap } from '../../charts/tables';
import { grains } from '../../data/days';
import { fieldsOf, type Frame } from '../../data/frame';
import { kindOf, labelOf } from '../../data/values';
import { Empty } from '../../design/states';
import { PanelCard } from '../../metrics/PanelCard';
import {
  FigurePanel,
  FunnelPanel,
  HeatmapPanel,
  noData,
  RankingPanel,
  TablePanel,
  TrendPanel,
} from '../../metrics/panels';
import { dimensionsOf, type Scope, type Subject } from '../../metrics/scope';
import { Figure } from '../../metrics/Total';
import { oneOf } from '../../state/address';

interface Props {
  panel: Panel;
  scope: Scope;
}

const named = <T extends { name: string }>(name: string, among: T[]) =>
  among.find((item) => item.name.toLowerCase() === name.toLowerCase());

export const metricsNamed = (names: string[], known: Metric[]) => names.flatMap((name) => named(name, known) ?? []);

export function DashboardPanel({ known, ...props }: Props & { known: Metric[] }) {
  if (props.panel.type === 'quarantine') return <QuarantinePanel {...props} />;
  return props.panel.sql ? <QueryPanel {...props} sql={props.panel.sql} /> : <MetricPanel {...props} known={known} />;
}

function subjectOf(panel: Panel, known: Metric[]): Subject {
  const metrics = metricsNamed(panel.metrics, known);
  const spelt = (name: string) => named(name, dimensionsOf(metrics))?.name ?? name;
  return {
    metrics,
    by: panel.by.map(spelt),
    where: Object.entries(panel.where).map(([name, values]) => ({ dimension: spelt(name), op: 'in', values })),
    allTime: panel.allTime,
  };
}

function titleOf({ metrics, by }: Subject): string {
  const shown = metrics.map((metric) => metric.label).join(', ');
  const dimensions = by.map((name) => (named(name, dimensionsOf(metrics))?.label ?? name).toLowerCase());
  return by.length > 0 ? `${shown} by ${dimensions.join(' and ')}` : shown;
}

function MetricPanel({ panel, scope, known }: Props & { known: Metric[] }) {
  const subject = useMemo(() => subjectOf(panel, known), [panel, known]);
  const missing = panel.metrics.find((name) => !named(name, known));
  if (missing) {
    return (
      <section className="card grow">
        <Empty title={panel.title ?? labelOf(missing)}>
          This release has no metric <code>{missing}</code>. Run the pipeline, or see <code>tarn check</code>.
        </Empty>
      </section>
    );
  }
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

const mostListed = 200;

/** A query's first columns are labels, as many as the type of panel needs, and its other numbers are measures. */
function frameOfQuery(result: Result, { type, format }: Panel): Frame {
  const fields = fieldsOf(result);
  const leading = { figure: 0, table: 0, heatmap: 2 }[type] ?? 1;
  const measures = fields.slice(leading).filter((field) => type === 'figure' || kindOf(field.type) === 'number');
  const labels = fields.filter((field) => !measures.includes(field));
  return { labels, measures: measures.map((field) => ({ ...field, format })), rows: result.rows };
}

function QueryPanel({ panel, scope, sql }: Props & { sql: string }) {
  const days = (panel.allTime ? undefined : scope.days) ?? { from: '0001-01-01', to: '9999-12-31' };
  const statement = { sql, params: { ...days } };
  const query = useSql(
    scope.isReady ? statement : undefined,
    ['line', 'area', 'heatmap'].includes(panel.type) ? undefined : mostListed,
  );
  const title = panel.title ?? labelOf(query.data?.columns.at(-1) ?? panel.type);
  return (
    <PanelCard
      title={title}
      description={panel.description}
      compact={panel.type === 'figure'}
      {...{ query, statement, scope }}
    >
      {(result) => (
        <>
          <QueryDrawing panel={panel} result={result} title={title} />
          {result.truncated && <p className="muted small">The first {result.rowCount} rows</p>}
        </>
      )}
    </PanelCard>
  );
}

function QueryDrawing({ panel, result, title }: { panel: Panel; result: Result; title: string }) {
  const frame = frameOfQuery(result, panel);
  if (panel.type === 'figure') return <Figure value={result.rows[0]?.[0]} format={panel.format} />;
  if (result.rowCount === 0) return noData;
  if (panel.type === 'table') return <FrameTable frame={frame} label={title} />;
  if (frame.measures.length === 0) return <Empty title="The query has no column of numbers to draw" />;
  if (panel.type === 'heatmap') return <Heatmap frame={frame} label={title} />;
  if (panel.type === 'funnel') return <Funnel frame={frame} />;
  if (panel.type === 'bar' && result.columns.length === 2 && kindOf(result.types[0] ?? '') === 'text') {
    return <BarList bars={barsOf(frame)} format={panel.format} />;
  }
  const grain = result.types[0] === 'DATE' ? 'day' : undefined;
  return <Chart plot={plotOf(frame, oneOf(panel.type, ['bar', 'area'] as const) ?? 'line', grain)} label={title} />;
}

function QuarantinePanel({ panel: { title = 'Rows in quarantine', description, limit = 10 }, scope }: Props) {
  return (
    <PanelCard title={title} description={description} query={useQuarantine()} scope={scope}>
      {({ causes }) =>
        causes.length === 0 ? (
          <Empty title="Nothing is in quarantine" />
        ) : (
          <>
            <BarList
              bars={causes
                .slice(0, limit)
                .map(({ source, cause, rows }) => ({ label: `${source} · ${cause}`, value: rows }))}
            />
            {causes.length > limit && (
              <p className="muted small">
                The top {limit} of {causes.length}
              </p>
            )}
          </>
        )
      }
    </PanelCard>
  );
}
