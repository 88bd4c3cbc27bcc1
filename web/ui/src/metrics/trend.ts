import { useCallback, useMemo } from 'react';
import { type MetricAnswer, useMetricQuery, useSpan } from '../api/queries';
import type { Grain } from '../api/types';
import { type Plot, plotOf, usualSeries } from '../charts/plot';
import { endOf, formatDays, isDay, isPartial, today } from '../data/days';
import type { Frame } from '../data/frame';
import { textOf } from '../data/values';
import { frameOf, useComparedQuery } from './answers';
import { comparisonFor, grainOfData, hasTime, requestFor, type Scope, type Subject } from './scope';
import { addsUp, wholeOf } from './stack';

/** The days that each period is compared with, if it is. */
function earlierDaysOf({ result: { columns, rows } }: MetricAnswer): Map<unknown, string> {
  const [from, to] = [columns.indexOf('previous_from'), columns.indexOf('previous_to')];
  const paired = new Map(rows.filter((row) => isDay(textOf(row[from]))).map((row) => [row[0], row]));
  return new Map(
    [...paired].map(([period, row]) => [period, formatDays({ from: textOf(row[from]), to: textOf(row[to]) })]),
  );
}

/** Tells whether an answer holds only part of a period: the range cuts it short, or it is not over. */
export function useInPart(scope: Scope, subject: Subject, answer: MetricAnswer | undefined) {
  // All time is as long as each of the panel's own tables, which need not be that of the page's first metric.
  const isAllTime = scope.isReady && hasTime(subject.metrics) && (subject.allTime === true || !scope.days);
  const span = useSpan(isAllTime ? subject.metrics : []).data;
  const now = useMemo(() => answer && today(scope.timeZone), [answer, scope.timeZone]);
  return useCallback(
    (period: string) => {
      if (!answer || !now || !isDay(period)) return false;
      const { grain = 'day', from, to } = answer.request;
      const extents = (span?.tables ?? []).map((one) => ({ from: one.first, to: endOf(one.last, grainOfData(one)) }));
      const isUnderWay = period <= now && now <= endOf(period, grain);
      return isUnderWay || [{ from, to }, ...extents].some((days) => isPartial(period, grain, days));
    },
    [answer, span, now],
  );
}

export interface Trend extends Plot {
  frame: Frame;
  isInPart: (period: string) => boolean;
  /** Its series would be stacked, but do not add up to their whole. */
  overlaps: boolean;
}

export interface TrendOptions {
  type: Plot['type'];
  grain?: Grain;
  format?: string;
  /** Of the series that a dimension gives. */
  limit?: number;
}

/** Metrics over time, ready to draw. */
export function useTrend(
  scope: Scope,
  subject: Subject,
  { type, format, limit = usualSeries, ...options }: TrendOptions,
) {
  const query = useComparedQuery(
    requestFor(scope, subject, {
      grain: options.grain ?? scope.grain,
      compare: comparisonFor(scope, subject),
      ...(subject.by.length > 0 && { top: limit, rank: 'largest', count: true }),
    }),
    subject.metrics,
  );
  const [answer, { metrics }] = [query.data, subject];
  const isInPart = useInPart(scope, subject, answer);
  const mayStack = type === 'area' && metrics.every(({ isTotal }) => isTotal);
  const wholeRequest = mayStack && answer ? wholeOf(answer) : undefined;
  const whole = useMetricQuery(wholeRequest);
  const wholeAnswer = whole.isPlaceholderData ? undefined : whole.data;
  const isAwaitingWhole = wholeRequest !== undefined && !wholeAnswer && !whole.error;
  const isWholeLost = whole.error !== null && !wholeAnswer;
  const plot = useMemo((): Trend | undefined => {
    if (!answer) return undefined;
    const frame = frameOf(answer, metrics, format);
    const made = plotOf(frame, type, Infinity);
    const earlier = earlierDaysOf(answer);
    const isCompared = made.series.some((series) => series.earlier.some((value) => value !== null));
    const overlaps = wholeAnswer !== undefined && !addsUp(answer, wholeAnswer);
    return {
      ...made,
      frame,
      isInPart,
      overlaps,
      stacked: made.stacked && mayStack && !overlaps && !isWholeLost,
      earlierOnly: answer.earlierOnly,
      points: made.points.map((point) => {
        const period = textOf(point.cell);
        return { ...point, partial: isInPart(period), earlier: isCompared ? earlier.get(period) : undefined };
      }),
      comparison: answer.previous && `${isCompared ? '' : 'Nothing in '}${formatDays(answer.previous)}`,
      omitted: Math.max((answer.totalGroups ?? 0) - made.series.length, 0),
    };
  }, [answer, metrics, format, type, isInPart, mayStack, wholeAnswer, isWholeLost]);
  return { ...query, data: plot, answer, isPlaceholderData: query.isPlaceholderData || isAwaitingWhole };
}
