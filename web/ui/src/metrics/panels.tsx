import type { ReactNode } from 'react';
import { type Answer, type MetricAnswer, useMetricQuery, useSpan } from '../api/queries';
import type { Grain, Ignored, Span, TableSpan } from '../api/types';
import { Chart } from '../charts/Chart';
import { BarList, barsOf, Cut, Funnel, Sparkline } from '../charts/figures';
import type { Plot } from '../charts/plot';
import { FrameTable, Heatmap } from '../charts/tables';
import { endOf, formatPeriod, isDay, today } from '../data/days';
import type { Field, Frame } from '../data/frame';
import { formatCount, kindOf, labelOf, numberOf, textOf } from '../data/values';
import { Empty } from '../design/states';
import { setParams } from '../state/address';
import { frameOf, isOfCalendar, useComparedQuery } from './answers';
import { canFilter, filtersOff, senseOf, toggleValue } from './filters';
import { Answered, type Heading, PanelCard } from './PanelCard';
import { MetricMenu } from './PanelMenu';
import {
  comparisonFor,
  comparisonOfDays,
  grainOfData,
  hasTime,
  pinningDimension,
  requestFor,
  type Scope,
  type Subject,
} from './scope';
import { Total } from './Total';
import { type Trend, useInPart, useTrend } from './trend';

interface CardProps extends Heading {
  scope: Scope;
  subject: Subject;
  actions?: ReactNode;
  yaml?: string;
}

export interface PanelProps extends CardProps {
  format?: string;
  limit?: number;
  grain?: Grain;
}

export const noData = <Empty title="No data in this range" />;

interface MetricCardProps<T> extends CardProps {
  query: Answer<T>;
  answer: MetricAnswer | undefined;
  /** In addition to what the answer lists. */
  ignored?: Ignored[];
  compact?: boolean;
  children: (data: T) => ReactNode;
}

/** The days that a comparison needs and a table lacks. */
function missingDays({ previous, request }: MetricAnswer, table: TableSpan, now: string): string[] {
  const { first, last } = table;
  const { from = '', to = '' } = request;
  const dated = grainOfData(table);
  const notes = [];
  if (previous && previous.from < first && first <= previous.to) {
    notes.push(`The earlier period has no data before ${formatPeriod(first, 'day')}`);
  }
  if (endOf(last, dated) < to) {
    notes.push(`There is no data after ${formatPeriod(last, dated)}`);
  } else if (dated !== 'day' && from <= last && last <= to && last <= now && now <= endOf(last, dated)) {
    notes.push(`${formatPeriod(last, dated)} is not over`);
  }
  return notes;
}

/** What a reader would not assume of the days that an answer is compared with. */
function comparisonNotes(answer: MetricAnswer, span: Span | undefined, now: string): string[] {
  const { previous, request, grain, datedBy } = answer;
  if (datedBy) return [`Not compared, since the ${labelOf(datedBy).toLowerCase()} changes with the period`];
  if (!previous) return [];
  const notes = [];
  if (grain === 'week' && request.compare === 'previous_year') {
    notes.push('Weeks are compared with 52 weeks before, and totals with the same dates a year before');
  }
  const tables = span?.tables ?? [];
  const gaps = tables.flatMap((one) => missingDays(answer, one, now).map((note) => ({ note, model: one.model })));
  for (const [note, alike] of Map.groupBy(gaps, (gap) => gap.note)) {
    notes.push(
      alike.length === tables.length ? note : `${note} in ${alike.map(({ model }) => labelOf(model)).join(', ')}`,
    );
  }
  return notes;
}

/** Only a dimension of time chooses a balance's or a running total's moment. A reader would take a vintage year for one. */
function momentNotes({ request }: MetricAnswer, { metrics }: Subject): string[] {
  const used = [...(request.dimensions ?? []), ...(request.filters ?? []).map(({ dimension }) => dimension)];
  return metrics
    .filter(({ hasBalance, kind }) => hasBalance || kind === 'cumulative')
    .flatMap(({ label, dimensions, hasBalance }) => {
      const calendar = dimensions.filter((one) => used.includes(one.name) && isOfCalendar(one) && !one.isOfTime);
      if (calendar.length === 0) return [];
      const names = calendar.map((one) => one.label.toLowerCase()).join(' and ');
      return hasBalance
        ? `${label} takes its balance from the whole range or period, not from each ${names}`
        : `${label} runs to the end of the range or period, and counts only the rows of each ${names}`;
    });
}

/** A panel that says what its answer leaves out. */
export function MetricCard<T>({
  answer,
  scope,
  subject,
  yaml,
  actions,
  ignored = [],
  children,
  ...card
}: MetricCardProps<T>) {
  const timed = subject.metrics.filter((metric) => hasTime([metric]));
  const span = useSpan(scope.isReady && comparisonFor(scope, subject) ? timed : []).data;
  const notes = answer
    ? [...comparisonNotes(answer, span, today(scope.timeZone)), ...momentNotes(answer, subject)]
    : [];
  const pinned = pinningDimension(scope, subject);
  if (pinned && comparisonOfDays(scope, subject))
    notes.push(`Not compared, since a filter chooses the ${pinned.label.toLowerCase()}`);
  // A range leaves out undated rows as a matter of course. Over all time, only these kinds do.
  const isAllTime = scope.isReady && (subject.allTime === true || !scope.days);
  const overTime = subject.metrics.filter(({ kind }) => kind !== 'simple' && kind !== 'filtered');
  const omitsUndated = useSpan(isAllTime ? overTime : []).data?.omitsUndated;
  if (omitsUndated)
    notes.push(`${overTime.map(({ label }) => label).join(' or ')} leaves out the rows that have no date`);
  const menu = answer && <MetricMenu title={card.title} {...{ answer, scope, subject, yaml }} />;
  return (
    <PanelCard
      {...card}
      allTime={subject.allTime}
      ignored={[...(answer?.ignored ?? []), ...ignored]}
      actions={
        <>
          {actions}
          {menu}
        </>
      }
    >
      {(data) => (
        <>
          {children(data)}
          {notes.map((note) => (
            <p key={note} className="muted small">
              {note}
            </p>
          ))}
          {answer?.result.truncated && (
            <p className="muted small">
              Only the first {formatCount(answer.result.rowCount)} rows were read, which is the server's limit
            </p>
          )}
        </>
      )}
    </PanelCard>
  );
}

/** The server knows why a metric is not in its list, so it is asked for all the same. */
export function MissingPanel({ name, title = labelOf(name) }: { name: string; title?: string }) {
  return (
    <PanelCard title={title} query={useMetricQuery({ metric: name })}>
      {() => null}
    </PanelCard>
  );
}

export function FigurePanel({ format, ...card }: PanelProps) {
  const { scope, subject } = card;
  const total = useMetricQuery(requestFor(scope, subject, { compare: comparisonFor(scope, subject) }));
  const isTimed = hasTime(subject.metrics);
  const trend = useTrend({ ...scope, compare: 'none', isReady: scope.isReady && isTimed }, subject, { type: 'line' });
  const whole = trend.data?.points.flatMap(({ partial }, i) =>
    partial ? [] : [numberOf(trend.data?.series[0]?.values[i])],
  );
  return (
    <MetricCard {...card} compact query={total} answer={total.data}>
      {(answer) => (
        <>
          <Total answer={answer} format={format ?? subject.metrics[0]?.format} />
          <span className="grow" style={{ minHeight: 4 }} />
          {isTimed &&
            (trend.error ? <Answered query={trend}>{() => null}</Answered> : <Sparkline values={whole ?? []} />)}
        </>
      )}
    </MetricCard>
  );
}

/** Values that are not numbers, such as timestamps, have no height. They are listed, the newest first. */
function TrendTable({ plot, label }: { plot: Trend; label: string }) {
  const { frame, isInPart, series, omitted, earlierOnly } = plot;
  const rows = frame.rows.toSorted((a, b) => textOf(b[0]).localeCompare(textOf(a[0])));
  return (
    <div className="stack trend-table">
      <FrameTable frame={{ ...frame, rows }} label={label} isInPart={isInPart} />
      <Cut shown={series.length} total={series.length + omitted} earlierOnly={earlierOnly} />
    </div>
  );
}

/** A click on a period narrows the range to it. */
export function TrendChart({ plot, label }: { plot: Trend; label: string }) {
  if (plot.frame.measures.some(({ type }) => kindOf(type) !== 'number'))
    return <TrendTable plot={plot} label={label} />;
  const { grain = 'day' } = plot;
  function zoom({ cell }: { cell: unknown }) {
    const period = textOf(cell);
    if (isDay(period)) setParams({ range: `${period}..${endOf(period, grain)}`, grain: undefined });
  }
  const hasValues = plot.series.some(({ values, earlier }) =>
    [...values, ...earlier].some((value) => (value ?? null) !== null),
  );
  return (
    <>
      {hasValues ? <Chart plot={plot} label={label} onPick={grain === 'day' ? undefined : zoom} /> : noData}
      {plot.overlaps && <p className="muted small">Not stacked, since the parts do not add up to the whole</p>}
      {plot.unplaced > 0 && <p className="muted small">The chart leaves out the rows that have no date</p>}
    </>
  );
}

export function TrendPanel({ type, format, limit, grain, ...card }: PanelProps & { type: Plot['type'] }) {
  const trend = useTrend(card.scope, card.subject, { type, format, limit, grain });
  return (
    <MetricCard {...card} query={trend} answer={trend.answer}>
      {(plot) => <TrendChart plot={plot} label={`${card.title} over time`} />}
    </MetricCard>
  );
}

interface FrameCardProps extends PanelProps {
  query: Answer<MetricAnswer>;
  children: (frame: Frame) => ReactNode;
}

/** A panel of rows, which says how many there are if it shows only some. */
function FrameCard({ format, query, children, ...card }: FrameCardProps) {
  return (
    <MetricCard {...card} query={query} answer={query.data}>
      {(answer) =>
        answer.result.rowCount === 0 ? (
          noData
        ) : (
          <>
            {children(frameOf(answer, card.subject.metrics, format))}
            <Cut
              shown={answer.result.rowCount}
              total={answer.totalRows}
              earlierOnly={answer.earlierOnly}
              which={answer.grain ? 'newest' : 'largest'}
            />
          </>
        )
      }
    </MetricCard>
  );
}

const largest = (limit: number) => ({ limit, rank: 'largest', count: true }) as const;

/** It keeps all of its own dimension's values on show, so that a second can be chosen. */
export function RankingPanel({ limit = 10, ...card }: PanelProps) {
  const { scope, subject } = card;
  const [dimension = ''] = subject.by;
  const others = { ...scope, filters: filtersOff(scope.filters, dimension) };
  const query = useComparedQuery(
    requestFor(others, subject, { ...largest(limit), compare: comparisonFor(scope, subject) }),
    subject.metrics,
  );
  const choosable = (frame: Frame) =>
    barsOf(frame).map((bar, i) => {
      if (!frame.labels.every(canFilter)) return bar;
      const cell = frame.rows[i]?.[0];
      return {
        ...bar,
        chosen: senseOf(scope.filters, dimension, cell),
        onPick: (exclude: boolean) => toggleValue(scope.filters, dimension, cell, exclude ? 'not_in' : 'in'),
      };
    });
  // A marked bar shows how the filter stands to the others. Without one, they would pass for filtered.
  const hidesFilter = ({ rows }: Frame) =>
    others.filters.length < scope.filters.length && !rows.some(([cell]) => senseOf(scope.filters, dimension, cell));
  return (
    <FrameCard {...card} query={query}>
      {(frame) => (
        <>
          <BarList bars={choosable(frame)} />
          {hidesFilter(frame) && (
            <p className="muted small">Ignores the filter on {labelOf(dimension).toLowerCase()}</p>
          )}
        </>
      )}
    </FrameCard>
  );
}

export function TablePanel({ limit = 100, grain, ...card }: PanelProps) {
  const { scope, subject } = card;
  // A row for each value in each period would be mostly zeros, and crowd out the others.
  const byPeriod = grain && { grain, order: ['period desc'], fill: subject.by.length === 0, zeros: true };
  const query = useComparedQuery(
    requestFor(scope, subject, { ...largest(limit), ...byPeriod, compare: comparisonFor(scope, subject) }),
    subject.metrics,
  );
  const isInPart = useInPart(scope, subject, query.data);
  const picker = (field: Field) =>
    subject.by.includes(field.name) && canFilter(field)
      ? (cell: unknown, exclude: boolean) => toggleValue(scope.filters, field.name, cell, exclude ? 'not_in' : 'in')
      : undefined;
  return (
    <FrameCard {...card} query={query}>
      {(frame) => <FrameTable frame={frame} label={card.title} isInPart={isInPart} picker={picker} />}
    </FrameCard>
  );
}

export function HeatmapPanel({ limit, ...card }: PanelProps) {
  return (
    <FrameCard {...card} query={useMetricQuery(requestFor(card.scope, card.subject))}>
      {(frame) => <Heatmap frame={frame} label={card.title} limit={limit} />}
    </FrameCard>
  );
}

export function FunnelPanel({ limit, ...card }: PanelProps) {
  const { scope, subject } = card;
  const query = useComparedQuery(
    requestFor(scope, subject, { ...largest(limit ?? 12), compare: comparisonFor(scope, subject) }),
    subject.metrics,
  );
  return (
    <FrameCard {...card} query={query}>
      {(frame) => {
        const all = barsOf(frame);
        const steps = all.slice(0, limit);
        return (
          <>
            <Funnel steps={steps} />
            <Cut shown={steps.length} total={all.length} which="first" />
          </>
        );
      }}
    </FrameCard>
  );
}
