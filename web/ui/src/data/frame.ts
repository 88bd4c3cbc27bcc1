import type { Result } from '../api/types';
import { labelOf } from './values';

export interface Field {
  /** Its place in each row. */
  index: number;
  name: string;
  label: string;
  type: string;
  format?: string;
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
