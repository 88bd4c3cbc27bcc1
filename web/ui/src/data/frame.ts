import type { Grain, Result } from '../api/types';
import { formatPeriod, grainOfDimension } from './days';
import { kindOf, labelOf, textOf } from './values';

export interface Field {
  /** Its place in each row. */
  index: number;
  name: string;
  label: string;
  type: string;
  format?: string;
  /** Of a label whose values begin periods. */
  grain?: Grain;
  /** Of a measure that is compared: the places of its earlier value, and of the change in percent. */
  compared?: { previous: number; percent: number };
}

/** A result, read as labels and the numbers that go with them. Every chart draws one. */
export interface Frame {
  labels: Field[];
  measures: Field[];
  rows: unknown[][];
}

export function fieldsOf(result: Result): Field[] {
  return result.columns.map((name, index) => ({ index, name, label: labelOf(name), type: result.types[index] ?? '' }));
}

/** One of a label's values, for reading. */
export function captionOf(cell: unknown, field?: Pick<Field, 'type' | 'grain'>): string {
  if (cell === '') return '(empty)';
  return field?.grain ? formatPeriod(textOf(cell).slice(0, 10), field.grain) : textOf(cell, field?.type);
}

/** Spells one of a dimension's values without the others at hand, as in a filter. */
export function captionIn(cell: unknown, { name, type }: Pick<Field, 'name' | 'type'>): string {
  return captionOf(cell, { type, grain: kindOf(type) === 'time' ? grainOfDimension(name, [cell]) : undefined });
}

/** Whether a column of whole numbers names things, as ids and years do. Those are not amounts to format or draw. */
export function isIdentifier({ index, name, type }: Field, rows: unknown[][]): boolean {
  if (!/INT(EGER)?$|,\s*0\)$/.test(type)) return false;
  const isYear = (cell: unknown) => cell === null || /^(1[5-9]|2[01])\d\d$/.test(textOf(cell));
  const words = name.replace(/([a-z])([A-Z])/g, '$1_$2').toLowerCase();
  if (/(^|[_ ])(id|key|sk|code|zip|postcode|sku|no|nr|number)$/.test(words)) return true;
  return /(^|[^a-z])((iso)?year|yr|fy|y|cohort)($|[^a-z])/.test(words) && rows.every((row) => isYear(row[index]));
}

export const isWhole = (field: Field) => /INT(EGER)?$/.test(field.type);

const periodName =
  /^"?(?:(?!.*per_)\w+_)?(year|yr|quarter|month|week|day|dow|dayofweek|isodow|hour)("?\(|$)|^date_part\(/i;

/** Whether a column numbers years, months or the like. */
export const isPeriod = (field: Field) => isWhole(field) && periodName.test(field.name);

/**
 * Of the columns that could be amounts, leaves out a first that is a code, as in `year, ship_via, sum(freight)`: whole
 * numbers which tell apart rows that the other labels do not.
 */
export function withoutCode(amounts: Field[], fields: Field[], rows: unknown[][]): Field[] {
  const [first, ...rest] = amounts;
  const labels = fields.filter((field) => !amounts.includes(field));
  if (!first || rest.length === 0 || labels.length === 0 || !isWhole(first)) return amounts;
  const countOf = (some: Field[]) =>
    new Set(rows.map((row) => JSON.stringify(some.map(({ index }) => row[index])))).size;
  const repeats = countOf([first]) < rows.length;
  return repeats && countOf(labels) < rows.length && countOf([...labels, first]) === rows.length ? rest : amounts;
}
