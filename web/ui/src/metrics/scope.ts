import { useMemo } from 'react';
import { useCatalog, useSpan } from '../api/queries';
import type { Dimension, Grain, Metric, MetricQuery, Span } from '../api/types';
import { countDays, type Days, endOf, grainNamed, grains, hasYear, isDay, shift, today } from '../data/days';
import { kindOf, textOf } from '../data/values';
import { oneOf, useParams } from '../state/address';
import { type Filter, readFilters } from './filters';

export const comparisons = ['previous_period', 'previous_year', 'none'] as const;

/** The days, grain, comparison and filters that every panel of a page shares. It lives in the address. */
export interface Scope {
  /** all; a number of days, weeks, months or years, such as 30d; or FROM..TO. */
  range: string;
  /** Undefined for all time. */
  days?: Days;
  /** The first and last day with data. */
  extent?: Days;
  /** False while the days cannot be worked out yet. */
  isReady: boolean;
  grain: Grain;
  compare: (typeof comparisons)[number];
  filters: Filter[];
  timeZone: string;
  /** The address's parameters that could not be read, and so are not followed. */
  unread: string[];
  /** Why the range ends today, and not with the data. */
  spanError?: Error;
}

const units: Record<string, Grain> = { d: 'day', w: 'week', m: 'month', y: 'year' };

export function parseLength(range: string): { count: number; unit: Grain } | undefined {
  const [, count, letter = ''] = /^([1-9]\d{0,2})([dwmy])$/.exec(range) ?? [];
  return units[letter] && { count: Number(count), unit: units[letter] };
}

const coarser = (a: Grain, b: Grain) => (grains.indexOf(a) > grains.indexOf(b) ? a : b);

/** The length of the periods that the data is dated by. One date says nothing of that. */
export const grainOfData = (span?: Span) => (span?.first === span?.last ? undefined : span?.grain) ?? 'day';

export const extentOf = (span?: Span): Days | undefined =>
  span?.first && span.newest ? { from: span.first, to: endOf(span.newest, grainOfData(span)) } : undefined;

function daysOf(range: string, newest: string, dated: Grain): Days | undefined {
  const length = parseLength(range);
  if (!length) {
    const [from = '', to = ''] = range.split('..');
    return isDay(from) && isDay(to) && from <= to ? { from, to } : undefined;
  }
  const ending = (to: string) => ({ from: shift(shift(to, 1, 'day'), -length.count, length.unit), to });
  // Monthly figures are dated on the first. Whole months keep a comparison from catching one more or one fewer.
  const whole = ending(endOf(newest, dated));
  return (length.unit === 'month' || length.unit === 'year') && whole.from <= newest ? whole : ending(newest);
}

function grainFor(days: Days | undefined): Grain {
  const length = days ? countDays(days) : 0;
  return length <= 100 ? 'day' : length <= 800 ? 'week' : 'month';
}

/** The days of the first metric that has a time or, if those cannot be had, of the first from another file. */
function useFirstSpan(metrics: Metric[]) {
  const timed = metrics.filter((metric) => hasTime([metric]));
  const first = useSpan(timed.slice(0, 1));
  const isLost = first.error !== null || (first.data !== undefined && !first.data.first);
  const fallback = isLost ? timed.find(({ model }) => model !== timed[0]?.model) : undefined;
  const second = useSpan(fallback ? [fallback] : []);
  const { data, error } = fallback ? second : first;
  return {
    span: data,
    error: data ? undefined : (error ?? undefined),
    isKnown: timed.length === 0 || Boolean(data ?? error),
  };
}

interface Defaults {
  range: string;
  grain?: string;
  compare: string;
}

/** A range such as 30d ends on the newest day, up to today, on which the first of the metrics has data. */
export function useScope(defaults: Defaults, metrics: Metric[]): Scope {
  const params = useParams();
  const catalog = useCatalog();
  const { span, error, isKnown } = useFirstSpan(metrics);
  const isReady = catalog.isFetched && isKnown;
  const timeZone = catalog.data?.timezone ?? 'UTC';
  return useMemo(() => {
    const [newest, dated] = [span?.newest ?? today(timeZone), grainOfData(span)];
    const extent = extentOf(span);
    const isRange = (text: string | null) => text === 'all' || daysOf(text ?? '', newest, dated) !== undefined;
    const given = {
      range: isRange(params.get('range')) ? params.get('range') : undefined,
      grain: oneOf(params.get('grain'), grains),
      compare: oneOf(params.get('compare'), comparisons),
      filters: readFilters(params.get('filters')),
    };
    const range = given.range ?? defaults.range;
    const days = daysOf(range, newest, dated);
    // A chart's own grain suits its own range, and perhaps no other.
    const preferred = given.grain ?? oneOf(range === defaults.range ? defaults.grain : undefined, grains);
    return {
      range,
      days,
      extent,
      isReady,
      timeZone,
      grain: preferred ?? coarser(grainFor(days ?? extent), dated),
      compare: given.compare ?? oneOf(defaults.compare, comparisons) ?? 'none',
      filters: given.filters ?? [],
      unread: Object.entries(given).flatMap(([name, value]) => (params.has(name) && !value ? [name] : [])),
      spanError: parseLength(range) && error,
    };
  }, [params, span, error, isReady, timeZone, defaults.range, defaults.grain, defaults.compare]);
}

/** What a panel shows. */
export interface Subject {
  metrics: Metric[];
  by: string[];
  where?: Filter[];
  allTime?: boolean;
}

export const named = <T extends { name: string }>(name: string, among: T[]) =>
  among.find((item) => item.name.toLowerCase() === name.toLowerCase());

export const metricsNamed = (names: string[], known: Metric[]) => names.flatMap((name) => named(name, known) ?? []);

export const hasDimension = (metrics: Metric[], name: string) =>
  metrics.every((metric) => metric.dimensions.some((dimension) => dimension.name === name));

export const hasTime = (metrics: Metric[]) => metrics.every((metric) => metric.grains.length > 0);

export function dimensionsOf(metrics: Metric[]): Dimension[] {
  return [...new Map(metrics.flatMap((metric) => metric.dimensions).map((one) => [one.name, one])).values()];
}

/**
 * The server leaves out those of the viewer's choices that the metrics cannot take, and says which. What the panel itself
 * names is not the viewer's choice: a mistake there is an error.
 */
export function requestFor(scope: Scope, subject: Subject, more: MetricQuery = {}): MetricQuery | undefined {
  if (!scope.isReady) return undefined;
  const { metrics, by, where = [], allTime } = subject;
  const own = [...by, ...where.map(({ dimension }) => dimension)];
  return {
    metrics: metrics.map(({ name }) => name),
    dimensions: by,
    ...(allTime ? undefined : scope.days),
    filters: [...where, ...scope.filters],
    fill: true,
    lenient: own.every((name) => hasDimension(metrics, name)) && (!more.grain || hasTime(metrics)),
    ...more,
  };
}

/** A comparison needs days to step back from. The previous period is as long as the range, whatever the grain. */
export function comparisonOfDays({ compare, days }: Scope, { allTime }: Subject): MetricQuery['compare'] {
  if (compare === 'none' || !days || allTime) return undefined;
  return compare === 'previous_period' ? 'previous_range' : compare;
}

/** A dimension by which a filter keeps certain days, months or years. Unlike weekdays, those do not recur. */
export function pinningDimension(scope: Scope, { metrics, where = [] }: Subject): Dimension | undefined {
  const filters = [...where, ...scope.filters];
  const pins = ({ name, type }: Dimension, { dimension, op, values }: Filter) =>
    op === 'in' &&
    dimension === name &&
    (kindOf(type) === 'time' || grainNamed(name) === 'year' || values.every((value) => hasYear(textOf(value))));
  return dimensionsOf(metrics)
    .filter(({ name, isOfTime }) => isOfTime && hasDimension(metrics, name))
    .find((dimension) => filters.some((filter) => pins(dimension, filter)));
}

export const comparisonFor = (scope: Scope, subject: Subject) =>
  pinningDimension(scope, subject) ? undefined : comparisonOfDays(scope, subject);
