import type { Grain } from '../api/types';

// A day is text such as 2026-03-14, and arithmetic on it is in UTC, where every day is as long as any other.

/** Both ends are inclusive. */
export interface Days {
  from: string;
  to: string;
}

export const grains = ['day', 'week', 'month', 'quarter', 'year'] as const;

const dayLength = 86_400_000;
const monthsIn = { month: 1, quarter: 3, year: 12 };

export const dayOf = (time: number) => new Date(time).toISOString().slice(0, 10);

export const isDay = (text: string) => /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

export const countDays = ({ from, to }: Days) => (Date.parse(to) - Date.parse(from)) / dayLength + 1;

export const today = (timeZone?: string) => new Intl.DateTimeFormat('sv', { timeZone }).format();

/** Moves a day by whole periods. One that the month lacks becomes its last. */
export function shift(day: string, count: number, grain: Grain): string {
  const date = new Date(day);
  if (grain === 'day' || grain === 'week')
    return dayOf(date.getTime() + count * (grain === 'week' ? 7 : 1) * dayLength);
  const last = new Date(day);
  last.setUTCMonth(date.getUTCMonth() + count * monthsIn[grain] + 1, 0);
  return dayOf(last.setUTCDate(Math.min(date.getUTCDate(), last.getUTCDate())));
}

export const endOf = (period: string, grain: Grain) => shift(shift(period, 1, grain), -1, 'day');

/** Whether a range, which may be open at either end, has some of a period's days but not all. */
export const isPartial = (period: string, grain: Grain, { from = '', to = '9999-12-31' }: Partial<Days>) =>
  isDay(period) && ((period < from && from <= endOf(period, grain)) || (period <= to && to < endOf(period, grain)));

/** The days on which a period can begin. A project chooses the first day of its weeks. */
const beginnings = { day: /./, week: /./, month: /-01$/, quarter: /-(01|04|07|10)-01$/, year: /-01-01$/ };

/** The length of the periods that some dates or timestamps begin. Undefined if one has a time of day. */
export function grainOf(cells: unknown[]): Grain | undefined {
  const known = [...new Set(cells)].filter((cell) => typeof cell === 'string');
  if (!known.every((text) => /^\d{4}-\d\d-\d\d([T ]00:00:00([Z+-].*)?)?$/.test(text))) return undefined;
  const days = known.map((text) => text.slice(0, 10));
  if (days.length < 2) return 'day';
  const longest = (['year', 'quarter', 'month'] as const).find((grain) =>
    days.every((day) => beginnings[grain].test(day)),
  );
  if (longest) return longest;
  return days.length > 2 && new Set(days.map((day) => new Date(day).getUTCDay())).size === 1 ? 'week' : 'day';
}

/** The grain that a name such as order_month speaks of. */
export const grainNamed = (name: string) => grains.find((grain) => name.toLowerCase().split('_').includes(grain));

/** Whether a period's name has its year in it, as FY2026, 2026-03 and 202603 do. */
export const hasYear = (name: string) => /(^|\D)(1[5-9]|2[01])\d\d/.test(name);

/** As grainOf, for some of a dimension's values. Its name comes first, since January and April may be months. */
export function grainOfDimension(name: string, cells: unknown[]): Grain | undefined {
  const seen = grainOf(cells);
  if (!seen) return undefined;
  const grain = grainNamed(name) ?? (seen !== 'week' && new Set(cells).size > 2 ? seen : 'day');
  return cells.every((cell) => typeof cell !== 'string' || beginnings[grain].test(cell.slice(0, 10))) ? grain : 'day';
}

const weekdays = 'monday tuesday wednesday thursday friday saturday sunday'.split(' ');
const months = 'january february march april may june july august september october november december'.split(' ');

/** The calendar's order for some texts, if they all name weekdays or all name months, in full or in three letters. */
export function calendarOrder(texts: string[]): ((text: string) => number) | undefined {
  const placeIn = (names: string[]) => (text: string) =>
    names.findIndex((name) => [name, name.slice(0, 3)].includes(text.toLowerCase()));
  return [weekdays, months].map(placeIn).find((placeOf) => texts.every((text) => placeOf(text) >= 0));
}

/** The order in time of some texts, if they all name periods of a year: 2004-08, 2004-08-15, 2004-Q3, 8/2004, Aug 2004. */
export function periodOrder(texts: string[]): ((text: string) => number) | undefined {
  function placeOf(text: string): number {
    const { year, before, after, day } =
      /^(?:(?<before>\w+)[-/ ])?(?<year>[12]\d{3})(?:[-/ ]?(?<after>[a-z]*\d{0,2})(?:[-/](?<day>\d\d?))?)$/i.exec(text)
        ?.groups ?? {};
    const part = before ?? after ?? '';
    const number = calendarOrder([part])?.(part) ?? Number(part.replace(/^[qwmh]/i, ''));
    return before && after ? NaN : Number(year) * 10_000 + number * 100 + Number(day ?? 0);
  }
  return texts.some((text) => Number.isNaN(placeOf(text))) ? undefined : placeOf;
}

const inUtc = (options: Intl.DateTimeFormatOptions) =>
  new Intl.DateTimeFormat('en-US', { ...options, timeZone: 'UTC' });
const dayFormat = inUtc({ dateStyle: 'medium' });
const monthFormat = inUtc({ month: 'short', year: 'numeric' });
const instantFormat = new Intl.DateTimeFormat('en-US', { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });

export const formatDays = ({ from, to }: Days) => dayFormat.formatRange(new Date(from), new Date(to));

export function formatPeriod(day: string, grain: Grain): string {
  if (!isDay(day)) return day;
  const date = new Date(day);
  if (grain === 'year') return day.slice(0, 4);
  if (grain === 'quarter') return `Q${Math.floor(date.getUTCMonth() / 3) + 1} ${day.slice(0, 4)}`;
  if (grain === 'month') return monthFormat.format(date);
  return `${grain === 'week' ? 'Week of ' : ''}${dayFormat.format(date)}`;
}

const wallFormat = inUtc({ dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });

/** Spells a timestamp as its own clock reads, which is the project's. Any other text stays as it is. */
export function formatTimestamp(text: string): string {
  const [, wall = ''] = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-][\d:]+)?$/.exec(text) ?? [];
  const time = Date.parse(`${wall}Z`);
  return Number.isNaN(time) ? text : wallFormat.format(time);
}

const clockFormat = inUtc({ month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });

/** Spells a wall time briefly, for an axis. */
export const formatClock = (wall: number) => clockFormat.format(wall);

export const formatInstant = (instant: string | number) => instantFormat.format(new Date(instant));

export function formatAge(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}
