import type { Metric, MetricResult } from '../api/types';
import { fieldsOf, type Frame } from '../data/frame';
import { dimensionsOf } from './scope';

/** A metric result's columns under their labels and formats, without those that a comparison adds. */
export function frameOf({ result, metrics: names }: MetricResult, metrics: Metric[], format?: string): Frame {
  const fields = fieldsOf(result);
  const first = result.columns.indexOf(names[0] ?? '');
  const dimensions = dimensionsOf(metrics);
  return {
    rows: result.rows,
    labels: fields
      .slice(0, first)
      .map((field) => ({ ...field, label: dimensions.find(({ name }) => name === field.name)?.label ?? field.label })),
    measures: fields.slice(first, first + names.length).map((field) => {
      const metric = metrics.find(({ name }) => name === field.name);
      return { ...field, label: metric?.label ?? field.label, format: format ?? metric?.format };
    }),
  };
}

/** The first metric in one row, with what a comparison says of it. Those two are undefined without one. */
export function comparedIn({ result, metric }: MetricResult, row: unknown[] | undefined) {
  const cell = (suffix: string) => row?.[result.columns.indexOf(metric + suffix)];
  return { value: cell(''), previous: cell('_previous'), difference: cell('_change'), percent: cell('_change_pct') };
}
