import { kindOf, textOf } from '../data/values';
import { parseParam, setParams } from '../state/address';

/** A dimension may have one of each sense, so that excluding a value leaves the included ones alone. */
export interface Filter {
  dimension: string;
  op: 'in' | 'not_in';
  values: unknown[];
}

/** A filter's values are single ones, so it cannot name a list or a struct. JSON travels as text. */
export const canFilter = ({ type }: { type: string }) => kindOf(type) !== 'nested' || type === 'JSON';

/** Undefined if the text is not a list of filters. */
export function readFilters(text: string | null): Filter[] | undefined {
  const isFilter = (item: Partial<Filter> | null): item is Filter =>
    typeof item?.dimension === 'string' && (item.op === 'in' || item.op === 'not_in') && Array.isArray(item.values);
  const parsed = parseParam(text ?? '[]');
  if (!Array.isArray(parsed) || !parsed.every(isFilter)) return undefined;
  return [...Map.groupBy(parsed, ({ op, dimension }) => `${op} ${dimension}`).values()].map((alike) =>
    alike.reduce(both),
  );
}

/** Two filters of one sense as one. A panel's fixed filter has text where the viewer's has numbers. */
function both(first: Filter, second: Filter): Filter {
  const isShared = (value: unknown) => first.values.some((other) => textOf(other) === textOf(value));
  const values =
    first.op === 'in'
      ? second.values.filter(isShared)
      : [...first.values, ...second.values.filter((value) => !isShared(value))];
  return { ...first, values };
}

export function setFilters(filters: Filter[]) {
  const kept = filters.filter((filter) => filter.values.length > 0);
  setParams({ filters: kept.length > 0 ? JSON.stringify(kept) : '' });
}

/** The one that includes comes first. */
export const filtersOn = (filters: Filter[], dimension: string) =>
  filters.filter((one) => one.dimension === dimension).sort((a, b) => a.op.localeCompare(b.op));

export const filtersOff = (filters: Filter[], dimension: string) =>
  filters.filter((one) => one.dimension !== dimension);

export function senseOf(filters: Filter[], dimension: string, value: unknown): 'included' | 'excluded' | undefined {
  const filter = filtersOn(filters, dimension).find(({ values }) => values.includes(value));
  return filter && (filter.op === 'in' ? 'included' : 'excluded');
}

/** Includes or excludes a value or, if it is so already, lets it go. The other values stay as they are. */
export function toggleValue(filters: Filter[], dimension: string, value: unknown, op: Filter['op']) {
  const hasSense = filtersOn(filters, dimension).some((filter) => filter.op === op);
  const all = hasSense ? filters : [...filters, { dimension, op, values: [] }];
  setFilters(
    all.map((filter) => {
      if (filter.dimension !== dimension) return filter;
      const others = filter.values.filter((other) => other !== value);
      const gains = filter.op === op && !filter.values.includes(value);
      return { ...filter, values: gains ? [...others, value] : others };
    }),
  );
}
