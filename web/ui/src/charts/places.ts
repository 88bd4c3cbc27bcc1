import { calendarOrder, grainOf, periodOrder } from '../data/days';
import { offsetOf, textOf, timeOf } from '../data/values';

/** Whether the clocks go forward or back among some times of day. Whole days are as long as each other on an axis. */
export const clocksChangeIn = (cells: unknown[]) =>
  new Set(cells.filter((cell) => timeOf(cell) !== null).map(offsetOf)).size > 1 && !grainOf(cells);

/** Places times by one clock that never changes, so that the hour which the project's clock repeats has two places. */
export function steadyClock(cells: unknown[]): (cell: unknown) => number | null {
  const steady = offsetOf(cells.find((cell) => timeOf(cell) !== null));
  return (cell) => {
    const wall = timeOf(cell);
    return wall === null ? null : wall - offsetOf(cell) + steady;
  };
}

const rises = (places: number[]) => places.every((place, i) => place >= (places[i - 1] ?? place));

/**
 * The order in time of texts that name periods, given for each series in the order of its rows. Undefined for other
 * texts. Names of months or weekdays go on from the first, as a fiscal year does, if all the series agree with that.
 */
export function orderInTime(series: unknown[][]): ((cell: unknown) => number) | undefined {
  const named = series.map((cells) => cells.filter((cell) => cell !== null).map((cell) => textOf(cell)));
  const texts = named.flat();
  const placeOf = periodOrder(texts) ?? cycleOrder(named);
  return placeOf && ((cell) => (cell === null ? Number.MAX_SAFE_INTEGER : placeOf(textOf(cell))));
}

function cycleOrder(series: string[][]) {
  const placeOf = calendarOrder(series.flat());
  if (!placeOf) return undefined;
  const first = placeOf(series[0]?.[0] ?? '');
  const fromFirst = (text: string) => (placeOf(text) - first + 12) % 12;
  if (series.every((texts) => rises(texts.map(fromFirst)))) return fromFirst;
  // A name that recurs belongs to another year or week, and only the rows' own order says which.
  return series.every((texts) => new Set(texts).size === texts.length) ? placeOf : undefined;
}
