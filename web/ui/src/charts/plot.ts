import type { Grain } from '../api/types';
import { formatPeriod } from '../data/days';
import type { Field, Frame } from '../data/frame';
import { kindOf, numberOf, textOf, timeOf } from '../data/values';

export const plotTypes = ['line', 'area', 'bar', 'scatter'] as const;

export interface Point {
  /** A time, a number, or the place of a category. */
  x: number;
  label: string;
  cell: unknown;
  /** Its period is only partly within the range. */
  partial?: boolean;
}

export interface Series {
  name: string;
  format?: string;
  /** One for each point, as the server sent it. */
  values: unknown[];
  /** Of a series that is there for comparison: the period that each value is from. */
  earlier?: string[];
}

/** What a chart draws, in no library's terms. */
export interface Plot {
  type: (typeof plotTypes)[number];
  axis: 'time' | 'value' | 'category';
  grain?: Grain;
  /** Its series are parts of a whole. */
  stacked: boolean;
  points: Point[];
  series: Series[];
  /** There were more series than these. */
  isCut: boolean;
  /** How many rows have no place on the axis. */
  unplaced: number;
}

export const seriesColours = 8;

export const colourOf = (series: Series, index: number) => (series.earlier ? '--series-8' : `--series-${index + 1}`);

/**
 * Draws a frame's measures along its first label. A second label splits the first measure into a series for each of
 * its values. Nothing is added up: rows that share a place on the axis stay separate points.
 */
export function plotOf(
  { labels: [along, split], measures, rows }: Frame,
  type: Plot['type'],
  grain?: Grain,
  mostSeries = seriesColours,
): Plot {
  const kind = kindOf(along?.type ?? '');
  const axis = kind === 'time' ? 'time' : kind === 'number' && type !== 'bar' ? 'value' : 'category';
  const points: Point[] = [];
  const byName = new Map<string, Series>();
  const latestAt = new Map<string, number>();
  const seriesOf = (key: string, name: string, { format }: Field) => {
    const series = byName.get(key) ?? { name, format, values: [] };
    byName.set(key, series);
    return series;
  };
  const placed = rows
    .map((row) => {
      const cell = row[along?.index ?? -1];
      return { row, cell, x: axis === 'time' ? timeOf(cell) : axis === 'value' ? numberOf(cell) : 0 };
    })
    .flatMap(({ x, ...rest }) => (x === null ? [] : { x, ...rest }))
    .sort((a, b) => a.x - b.x);
  for (const { row, cell, x } of placed) {
    const label = grain ? formatPeriod(textOf(cell), grain) : textOf(cell, along?.type);
    for (const measure of split ? measures.slice(0, 1) : measures) {
      const series = split
        ? seriesOf(JSON.stringify(row[split.index]), textOf(row[split.index], split.type), measure)
        : seriesOf(String(measure.index), measure.label, measure);
      let at = latestAt.get(label);
      if (at === undefined || series.values[at] !== undefined) {
        at = points.push({ x: axis === 'category' ? points.length : x, label, cell }) - 1;
        latestAt.set(label, at);
      }
      series.values[at] = row[measure.index];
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
  return {
    type,
    axis,
    grain,
    points,
    stacked: type === 'area' || (type === 'bar' && split !== undefined),
    series: ranked.slice(0, mostSeries),
    isCut: series.length > mostSeries,
    unplaced: rows.length - placed.length,
  };
}
