import type { Grain } from '../api/types';

// A day is text such as 2026-03-14, and arithmetic on it is in UTC, where every day is as long as any other.

/** Both ends are inclusive. */
export interface Days {
  from: string;
  to: string;
}

export const grains = ['day', 'week', 'month', 'quarter', 'year'] as const;

const dayLength = 86_400_000;
const weekdays = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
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

export function startOf(day: string, grain: Grain, weekStart: string): string {
  const date = new Date(day);
  if (grain === 'day') return day;
  if (grain === 'week') return shift(day, -((date.getUTCDay() - weekdays.indexOf(weekStart) + 7) % 7), 'day');
  return dayOf(date.setUTCMonth(date.getUTCMonth() - (date.getUTCMonth() % monthsIn[grain]), 1));
}

export const endOf = (period: string, grain: Grain) => shift(shift(period, 1, grain), -1, 'day');

/** How many periods the days touch. */
export function countPeriods({ from, to }: Days, grain: Grain, weekStart: string): number {
  const days = countDays({ from: startOf(from, grain, weekStart), to: startOf(to, grain, weekStart) }) - 1;
  return Math.round(days / { day: 1, week: 7, month: 30.437, quarter: 91.311, year: 365.243 }[grain]) + 1;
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

export const formatInstant = (instant: string | number) => instantFormat.format(new Date(instant));

export function formatAge(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}
