import { formatTimestamp } from './days';

export type Kind = 'number' | 'time' | 'boolean' | 'nested' | 'text';

/** Sorts DuckDB's types by how their values are shown. */
export function kindOf(type: string): Kind {
  if (/^(STRUCT|TUPLE|MAP|UNION|JSON|VARIANT)|\]$/.test(type)) return 'nested';
  if (/^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL|FLOAT|DOUBLE)/.test(type)) return 'number';
  if (/^(DATE|TIMESTAMP)/.test(type)) return 'time';
  return type === 'BOOLEAN' ? 'boolean' : 'text';
}

export const shortType = (type: string) => type.replace('TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ').toLowerCase();

/** A cell exactly as the server sent it. */
export function textOf(cell: unknown, type = ''): string {
  if (cell === null || cell === undefined) return 'NULL';
  if (typeof cell !== 'string') return JSON.stringify(cell);
  return kindOf(type) === 'time' ? cell.replace('T', ' ') : cell;
}

/** A cell as a coordinate. This may round, so it is for drawing only. */
export function numberOf(cell: unknown): number | null {
  const value = typeof cell === 'number' || typeof cell === 'string' ? Number(cell) : NaN;
  return Number.isFinite(value) ? value : null;
}

/** The wall time of a date or timestamp, as if in UTC, so that the browser's own zone changes nothing. */
export function timeOf(cell: unknown): number | null {
  const [, day, clock = '00:00'] = /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+))?/.exec(textOf(cell)) ?? [];
  return day ? Date.parse(`${day}T${clock}Z`) : null;
}

/** How far a timestamp's clock is ahead of UTC, in milliseconds. */
export function offsetOf(cell: unknown): number {
  const [, sign, hours = 0, minutes = 0] = /:[\d.]+([+-])(\d\d):(\d\d)(:\d\d)?$/.exec(textOf(cell)) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

const formatters = new Map<string, Intl.NumberFormat>();

function formatter(options: Intl.NumberFormatOptions) {
  const key = JSON.stringify(options);
  const found = formatters.get(key) ?? new Intl.NumberFormat('en-US', options);
  formatters.set(key, found);
  return found;
}

/**
 * The fewest decimal places, from the usual on, that do not round a size to one of some landmarks. What is nearer to one
 * than that is taken for a float's error.
 */
const placesFor = (size: number, usual: number, landmarks: number[]) =>
  [0, 1, 2, 3, 4].map((more) => usual + more).find((places) => !landmarks.includes(Number(size.toFixed(places)))) ??
  usual;

function styleOf(format: string | undefined, size: number): Intl.NumberFormatOptions {
  if (format === 'percent') {
    return { style: 'percent', minimumFractionDigits: 1, maximumFractionDigits: placesFor(100 * size, 1, [0, 100]) };
  }
  if (format === 'integer') return { maximumFractionDigits: 0 };
  if (format && /^[a-z]{3}$/i.test(format)) {
    const places = placesFor(size, 2, [0]);
    return { style: 'currency', currency: format, ...(places > 2 && { maximumFractionDigits: places }) };
  }
  return size < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
}

/** The format of a query's own numbers, which only an axis may round. */
export const exactFormat = 'exact';

/** Spells a metric's value in its format. A number that came as text is never turned into a float on the way. */
export function formatValue(cell: unknown, format?: string, length: 'full' | 'whole' | 'short' = 'full'): string {
  if (cell === null || cell === undefined) return '–';
  const size = Math.abs(numberOf(cell) ?? NaN);
  if (Number.isNaN(size)) return formatTimestamp(textOf(cell));
  if (format === exactFormat && length !== 'short') return textOf(cell);
  const options: Intl.NumberFormatOptions = { ...styleOf(format, size), signDisplay: 'negative' };
  if (length === 'short') {
    Object.assign(options, { notation: 'compact', maximumSignificantDigits: 3 });
  } else if (length === 'whole' && format !== 'percent' && (size === 0 || size >= 1)) {
    Object.assign(options, { minimumFractionDigits: 0, maximumFractionDigits: 0 });
  }
  return formatter(options).format(cell as number | Intl.StringNumericLiteral);
}

/** Cents are noise beside a large amount. */
export const lengthFor = (largest: number) => (Math.abs(largest) >= 10_000 ? 'whole' : 'full');

export const formatCount = (count: number) => formatValue(count, 'integer');

export const plural = (count: number, noun: string) => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

export const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const labelOf = (name: string) => capitalize(name.replaceAll('_', ' '));

export const matches = (text: string | undefined, search: string) =>
  (text ?? '').toLowerCase().includes(search.trim().toLowerCase());
