import type { Grain } from '../api/types';
import { dayOf, formatPeriod, grainOf, shift } from '../data/days';
import { captionOf, type Field, type Frame, isPeriod } from '../data/frame';
import { kindOf, numberOf, textOf, timeOf } from '../data/values';
import { clocksChangeIn, orderInTime, steadyClock } from './places';

export const plotTypes = ['line', 'area', 'bar', 'scatter'] as const;

export interface Point {
  /** A time, a number, or the place of a category. */
  x: number;
  label: string;
  cell: unknown;
  /** Its period is only partly within the range, or is not over yet. */
  partial?: boolean;
  /** The days that it is compared with. */
  earlier?: string;
}

export interface Series {
  name: string;
  format?: string;
  /** Its place among the colours, if that is not its place among the series. */
  colour?: number;
  /** One for each point, as the server sent it. */
  values: unknown[];
  /** What each value is compared with. */
  earlier: unknown[];
}

/** What a chart draws, in no library's terms. */
export interface Plot {
  type: (typeof plotTypes)[number];
  axis: 'time' | 'value' | 'category';
  grain?: Grain;
  /** Its axis of values numbers years, months or the like. */
  numbersPeriods: boolean;
  /** The clocks change along its axis of time, so some points' places differ from what their clock read. */
  clocksChange: boolean;
  /** Its series are parts of a whole. */
  stacked: boolean;
  points: Point[];
  series: Series[];
  /** What the series' earlier values are, if they have any. */
  comparison?: string;
  /** How many more series there were. */
  omitted: number;
  /** How many of all the series have only earlier values. */
  earlierOnly?: number;
  /** How many rows have no place on the axis. */
  unplaced: number;
}

/** The theme has this many colours, and so a chart has this many series unless it asks for more. */
export const usualSeries = 8;

// Steps of this size round the colour wheel keep neighbours far apart.
const goldenAngle = 137.5;

export function colourOf(series: Series, place: number): string {
  const index = series.colour ?? place;
  return index < usualSeries ? `var(--series-${index + 1})` : `hsl(${Math.round(index * goldenAngle) % 360}, 42%, 47%)`;
}

/** The earlier values of a lone series, or of a stack, are one line in this colour. */
export const earlierColour = 'var(--series-8)';

/** Plain numbers share an axis, since nothing would tell two such axes apart. */
export const axisFormatOf = ({ format }: Series) => (format === 'integer' || format === 'number' ? undefined : format);

/**
 * Draws a frame's measures along its first label. A second label splits the first measure into a series for each of
 * its values. Nothing is added up: rows that share a place on the axis stay separate points.
 */
export function plotOf(
  { labels: [along, split], measures, rows }: Frame,
  type: Plot['type'],
  mostSeries = usualSeries,
): Plot {
  const kind = kindOf(along?.type ?? '');
  const axis = kind === 'time' ? 'time' : kind === 'number' && type !== 'bar' ? 'value' : 'category';
  const points: Point[] = [];
  const byName = new Map<string, Series>();
  const latestAt = new Map<string, number>();
  const seriesOf = (key: string, name: string, { format }: Field) => {
    const series = byName.get(key) ?? { name, format, values: [], earlier: [] };
    byName.set(key, series);
    return series;
  };
  const cellOf = (row: unknown[]) => row[along?.index ?? -1];
  const cells = rows.map(cellOf);
  const clocksChange = axis === 'time' && clocksChangeIn(cells);
  // Bars stand in the order of the rows, which may be a ranking. A line is read as time.
  const categoryOrder = () => {
    if (type === 'bar') return undefined;
    const bySeries = new Map<string, unknown[]>();
    for (const row of rows) {
      const key = split ? JSON.stringify(row[split.index]) : '';
      const own = bySeries.get(key) ?? [];
      own.push(cellOf(row));
      bySeries.set(key, own);
    }
    return orderInTime([...bySeries.values()]);
  };
  const placeOf =
    axis === 'category' ? categoryOrder() : axis === 'value' ? numberOf : clocksChange ? steadyClock(cells) : timeOf;
  const placed = rows
    .map((row) => ({ row, cell: cellOf(row), x: placeOf ? placeOf(cellOf(row)) : 0 }))
    .flatMap(({ x, ...rest }) => (x === null ? [] : { x, ...rest }))
    .sort((a, b) => a.x - b.x);
  for (const { row, cell, x } of placed) {
    const label = captionOf(cell, along);
    for (const measure of split ? measures.slice(0, 1) : measures) {
      const series = split
        ? seriesOf(JSON.stringify(row[split.index]), captionOf(row[split.index], split), measure)
        : seriesOf(String(measure.index), measure.label, measure);
      let at = latestAt.get(label);
      if (at === undefined || series.values[at] !== undefined) {
        at = points.push({ x: axis === 'category' ? points.length : x, label, cell }) - 1;
        latestAt.set(label, at);
      }
      series.values[at] = row[measure.index];
      if (measure.compared) series.earlier[at] = row[measure.compared.previous];
    }
  }
  const size = (series: Series) => series.values.reduce<number>((sum, cell) => sum + Math.abs(numberOf(cell) ?? 0), 0);
  const series = [...byName.values()];
  const ranked = split
    ? series
        .map((one) => ({ one, size: size(one) }))
        .sort((a, b) => b.size - a.size)
        .map(({ one }) => one)
    : series;
  const isOneUnit = new Set(series.map(axisFormatOf)).size === 1;
  return {
    type,
    axis,
    grain: along?.grain,
    numbersPeriods: axis === 'value' && along !== undefined && isPeriod(along),
    clocksChange,
    points,
    // Nothing says that the numbers add up: they may be averages. So only an area, which someone has asked for, stacks.
    stacked: isOneUnit && type === 'area',
    series: ranked.slice(0, mostSeries),
    omitted: Math.max(series.length - mostSeries, 0),
    unplaced: rows.length - placed.length,
  };
}

/** How many values, earlier ones too, have no height. Dividing by zero gives such values, as Infinity or NaN. */
export const countNotFinite = ({ series }: Plot) =>
  series
    .flatMap(({ values, earlier }) => [...values, ...earlier])
    .filter((cell) => (cell ?? null) !== null && numberOf(cell) === null).length;

/** Whether a series has two values at one X. */
export function repeatsX({ axis, points, series }: Plot): boolean {
  return series.some(({ values }) => {
    const drawn = points.filter((_, i) => values[i] !== undefined);
    return new Set(drawn.map(({ x, label }) => (axis === 'category' ? label : x))).size < drawn.length;
  });
}

/** In minutes, the longest first. */
const partsOfDay = [60, 30, 15, 10, 5, 1];
const minute = 60_000;

/** Gives the period after a point's. Undefined unless all the points begin minutes or longer periods. */
function stepOf({ axis, numbersPeriods, points }: Plot): ((point: Point) => Point) | undefined {
  // A month such as 202412 is not followed by the next number.
  if (numbersPeriods && points.every(({ x }) => x < 10_000))
    return ({ x }) => ({ x: x + 1, label: String(x + 1), cell: x + 1 });
  if (axis !== 'time') return undefined;
  const grain = grainOf(points.map(({ cell }) => cell));
  if (grain) {
    return ({ x }) => {
      const cell = shift(dayOf(x), 1, grain);
      return { x: Date.parse(cell), label: formatPeriod(cell, grain), cell };
    };
  }
  const wallOf = ({ cell }: Point) => timeOf(cell) ?? 0;
  const step = partsOfDay
    .map((count) => count * minute)
    .find((length) => points.every((point) => wallOf(point) % length === 0));
  if (!step) return undefined;
  return (point) => {
    const wall = new Date(wallOf(point) + step).toISOString().slice(0, 19).replace('T', ' ');
    const cell = wall + textOf(point.cell).slice(wall.length); // with the point's own offset
    return { x: point.x + step, label: cell, cell };
  };
}

/** Puts a point without values wherever periods are missing, so that no line runs through them. */
function withGaps(plot: Plot): Plot {
  const after = stepOf(plot);
  if (!after) return plot;
  const places = plot.points.flatMap((point, at) => {
    const gap = after(point);
    const isMissing = (plot.points[at + 1]?.x ?? gap.x) > gap.x;
    return [{ point, at }, ...(isMissing ? [{ point: gap, at: -1 }] : [])];
  });
  return {
    ...plot,
    points: places.map(({ point }) => point),
    series: plot.series.map((series) => ({ ...series, values: places.map(({ at }) => series.values[at]) })),
  };
}

/** Bars at one time would hide each other, so where there are such, every point gets a place of its own, in order. */
function withBarsApart(plot: Plot): Plot {
  if (plot.type !== 'bar' || !repeatsX(plot)) return plot;
  return { ...plot, axis: 'category', points: plot.points.map((point, x) => ({ ...point, x })) };
}

/** As plotOf, for rows that nothing has filled or grouped: periods may be missing, or there more than once. */
export const plotOfQuery = (frame: Frame, type: Plot['type']) => withBarsApart(withGaps(plotOf(frame, type)));
