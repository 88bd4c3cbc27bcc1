import { useMemo } from 'react';
import { useSql } from '../../api/queries';
import type { Panel, Result } from '../../api/types';
import { Chart } from '../../charts/Chart';
import { BarList, barsOf, Funnel } from '../../charts/figures';
import { plotOfQuery, repeatsX } from '../../charts/plot';
import { FrameTable, Heatmap } from '../../charts/tables';
import { formatDays, grainOf } from '../../data/days';
import { type Field, fieldsOf, type Frame, isIdentifier, isPeriod, isWhole, withoutCode } from '../../data/frame';
import { onlyBoundsDays, parametersOf, withDateParameters } from '../../data/sqlText';
import { exactFormat, formatCount, kindOf, labelOf, plural } from '../../data/values';
import { Empty } from '../../design/states';
import { PanelCard } from '../../metrics/PanelCard';
import { QueryMenu } from '../../metrics/PanelMenu';
import { noData } from '../../metrics/panels';
import type { Scope } from '../../metrics/scope';
import { Figure } from '../../metrics/Total';
import { oneOf } from '../../state/address';

export interface Props {
  panel: Panel;
  scope: Scope;
}

const mostListed = 200;

/** Filters are for metrics, and the range is for panels that ask for it. */
export function ignoredBy({ panel, scope }: Props, usesRange: boolean) {
  const filters = scope.filters.map(({ dimension }) => ({ what: 'filter' as const, dimension }));
  return scope.days && !usesRange && !panel.allTime ? [{ what: 'range' as const }, ...filters] : filters;
}

const allDays = { from: '0001-01-01', to: '9999-12-31' };

export function QueryPanel({ panel, scope, sql }: Props & { sql: string }) {
  const chosen = panel.allTime ? undefined : scope.days;
  // Over all time, a query that computes with its days gets those that the page shows as all time.
  const usesExtent = !chosen && !onlyBoundsDays(sql);
  const days = usesExtent ? scope.extent : (chosen ?? allDays);
  const statement = { sql: withDateParameters(sql), params: { ...days } };
  const query = useSql(
    scope.isReady && days ? statement : undefined,
    ['line', 'area', 'heatmap'].includes(panel.type) ? undefined : mostListed,
  );
  const title = panel.title ?? labelOf(query.data?.columns.at(panel.type === 'figure' ? 0 : -1) ?? panel.type);
  if (scope.isReady && !days) return <UndatedPanel title={title} />;
  return (
    <PanelCard
      title={title}
      description={panel.description}
      compact={panel.type === 'figure'}
      query={query}
      allTime={panel.allTime}
      ignored={ignoredBy({ panel, scope }, parametersOf(sql).length > 0)}
      actions={<QueryMenu title={title} statement={statement} />}
    >
      {(result) => (
        <>
          {panel.type === 'figure' ? (
            <QueryFigure result={result} format={panel.format} />
          ) : (
            <>
              <QueryDrawing panel={panel} result={result} title={title} />
              {result.truncated && <p className="muted small">The first {formatCount(result.rowCount)} rows</p>}
            </>
          )}
          {usesExtent && days && <p className="muted small">For {formatDays(days)}</p>}
        </>
      )}
    </PanelCard>
  );
}

const noQuery = { data: null, error: null, isPlaceholderData: false, refetch: () => Promise.resolve() };

function UndatedPanel({ title }: { title: string }) {
  return (
    <PanelCard title={title} query={noQuery}>
      {() => (
        <Empty title="This panel needs a range">
          Its query computes with $from or $to, and no metric here says when all time begins and ends.
        </Empty>
      )}
    </PanelCard>
  );
}

function QueryFigure({ result, format }: { result: Result; format?: string }) {
  const [field, ...undrawn] = fieldsOf(result);
  const isName = field && (kindOf(field.type) !== 'number' || isIdentifier(field, result.rows));
  // In `customer_id, sum(amount)` the format is meant for the sum.
  const leadsOthers = field && undrawn.length > 0 && (isName || numbersPeriods(field, result.rows));
  const shownAs = leadsOthers ? exactFormat : (format ?? (isName ? exactFormat : undefined));
  return (
    <>
      <Figure value={result.rows[0]?.[0]} format={shownAs} />
      <Undrawn fields={undrawn} />
      {result.rowCount > 1 && <p className="muted small">The first of several rows</p>}
    </>
  );
}

function Undrawn({ fields }: { fields: Field[] }) {
  return fields.length > 0 && <p className="muted small">Not drawn: {fields.map(({ name }) => name).join(', ')}</p>;
}

const numbersPeriods = (field: Field, rows: unknown[][]) =>
  isPeriod(field) && rows.every((row) => Number(row[field.index]) <= 366);

/** Whether a column counts the rows off, as one does that is there to put a funnel's steps in order. */
const numbersRows = (field: Field, rows: unknown[][]) =>
  isWhole(field) && rows.length > 1 && [0, 1].some((first) => rows.every((row, i) => row[field.index] === first + i));

/** A table need not begin with a label, but whole numbers that lead to other numbers are one, as are months or hours. */
function labelsTable(field: Field, numbers: Field[], rows: unknown[][]): boolean {
  if (field.index === 0 && numbers.length > 1 && isWhole(field)) return true;
  return numbersPeriods(field, rows);
}

const hasStepsAsColumns = (fields: Field[], rows: unknown[][]) =>
  rows.length === 1 &&
  fields.every(
    (field) => kindOf(field.type) === 'number' && !isIdentifier(field, rows) && !numbersPeriods(field, rows),
  );

/** In `step, stage, n` the number only puts the steps in order, so the label after it comes first. */
function withStepNames(frame: Frame): Frame {
  const [first, second, ...rest] = frame.labels;
  return first && second && numbersRows(first, frame.rows) ? { ...frame, labels: [second, first, ...rest] } : frame;
}

/** A query's first columns are labels, as many as the type of panel needs, and its other amounts are measures. */
function frameOfQuery(result: Result, { type, format }: Panel): Frame {
  const [fields, { rows }] = [fieldsOf(result), result];
  if (type === 'funnel' && hasStepsAsColumns(fields, rows))
    return { rows, labels: [], measures: fields.map((field) => ({ ...field, format })) };
  const leading = { table: 0, heatmap: 2 }[type] ?? 1;
  const numbers = fields.slice(leading).filter((field) => kindOf(field.type) === 'number');
  const drawsOne = type === 'heatmap' || type === 'funnel';
  const isLabel = (field: Field) =>
    isIdentifier(field, rows) ||
    (type === 'table' && labelsTable(field, numbers, rows)) ||
    (drawsOne && (numbersPeriods(field, rows) || numbersRows(field, rows)));
  const unnamed = numbers.filter((field) => !isLabel(field));
  const amounts = withoutCode(unnamed, fields, rows);
  // A chart draws its last number, whatever that is called.
  const measures = amounts.length > 0 || type === 'table' ? amounts : numbers.slice(-1);
  const grainIn = (field: Field) =>
    type !== 'table' && kindOf(field.type) === 'time' ? grainOf(rows.map((row) => row[field.index])) : undefined;
  const frame = {
    rows,
    labels: fields.filter((field) => !measures.includes(field)).map((field) => ({ ...field, grain: grainIn(field) })),
    measures: measures.map((field) => ({ ...field, format })),
  };
  return type === 'funnel' ? withStepNames(frame) : frame;
}

function QueryDrawing({ panel, result, title }: { panel: Panel; result: Result; title: string }) {
  const frame = useMemo(() => frameOfQuery(result, panel), [result, panel]);
  const { labels, measures } = frame;
  if (result.rowCount === 0) return noData;
  if (panel.type === 'table') return <FrameTable frame={frame} label={title} />;
  if (measures.length === 0) return <Empty title="The query has no column of numbers to draw" />;
  if (panel.type === 'bar' && result.columns.length === 2 && kindOf(result.types[0] ?? '') === 'text') {
    return <BarList bars={barsOf(frame)} />;
  }
  const isFunnel = panel.type === 'funnel';
  const hasOneMeasure = labels.length > (isFunnel ? 0 : 1);
  const undrawn = [...labels.slice(isFunnel ? 1 : 2), ...(hasOneMeasure ? measures.slice(1) : [])];
  return (
    <>
      {isFunnel ? (
        <Funnel steps={barsOf(frame)} />
      ) : panel.type === 'heatmap' ? (
        <Heatmap frame={frame} label={title} />
      ) : (
        <QueryChart frame={frame} type={panel.type} title={title} />
      )}
      <Undrawn fields={undrawn} />
    </>
  );
}

function QueryChart({ frame, type, title }: { frame: Frame; type: string; title: string }) {
  const plot = useMemo(() => plotOfQuery(frame, oneOf(type, ['bar', 'area'] as const) ?? 'line'), [frame, type]);
  return (
    <>
      <Chart plot={plot} label={title} />
      {repeatsX(plot) && <p className="muted small">Rows with the same {frame.labels[0]?.name} are not added up</p>}
      {plot.unplaced > 0 && (
        <p className="muted small">
          Without {plural(plot.unplaced, 'row')} whose {frame.labels[0]?.name} is NULL or not finite
        </p>
      )}
    </>
  );
}
