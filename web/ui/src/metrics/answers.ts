import { useMemo } from 'react';
import { type Answer, type MetricAnswer, useMetricQuery } from '../api/queries';
import type { Metric, MetricQuery } from '../api/types';
import { grainNamed, grainOfDimension } from '../data/days';
import { type Field, fieldsOf, type Frame } from '../data/frame';
import { kindOf, numberOf } from '../data/values';
import { dimensionsOf } from './scope';

/** A metric result's columns under their labels and formats. Those that a comparison adds belong to their measures. */
export function frameOf(
  { result, request, grain, metrics: names }: MetricAnswer,
  metrics: Metric[],
  format?: string,
): Frame {
  const fields = fieldsOf(result);
  const first = result.columns.indexOf(names[0] ?? '');
  const dimensions = dimensionsOf(metrics);
  const placeOf = (name: string) => (request.compare ? result.columns.indexOf(name) : -1);
  const grainIn = ({ name, type, index }: Field) =>
    kindOf(type) === 'time'
      ? grainOfDimension(
          name,
          result.rows.map((row) => row[index]),
        )
      : undefined;
  return {
    rows: result.rows,
    labels: fields.slice(0, first).map((field) => ({
      ...field,
      label: dimensions.find(({ name }) => name === field.name)?.label ?? field.label,
      grain: grain && field.index === 0 ? request.grain : grainIn(field),
    })),
    measures: fields.slice(first, first + names.length).map((field) => {
      const metric = metrics.find(({ name }) => name === field.name);
      const [previous, percent] = [placeOf(`${field.name}_previous`), placeOf(`${field.name}_change_pct`)];
      const compared = previous < 0 ? undefined : { previous, percent };
      return { ...field, label: metric?.label ?? field.label, format: format ?? metric?.format, compared };
    }),
  };
}

/** Whether a dimension holds dates, or is named for a part of the calendar. */
export const isOfCalendar = ({ name, type }: Pick<Field, 'name' | 'type'>) =>
  kindOf(type) === 'time' || grainNamed(name) !== undefined || /weekday/i.test(name);

/**
 * A dimension, such as the month of the sale, whose values pass with time. The earlier period has its own, and shares at
 * most the one in which it ends. Weekdays and cohorts recur, and so can be compared.
 */
function datingDimension(answer: MetricAnswer, metrics: Metric[]): string | undefined {
  if (!answer.request.compare) return undefined;
  const { labels, measures, rows } = frameOf(answer, []);
  const valuesWith = (label: Field, places: number[]) =>
    new Set(rows.filter((row) => places.some((place) => numberOf(row[place]))).map((row) => row[label.index]));
  const [present, previous] = [
    measures.map(({ index }) => index),
    measures.flatMap(({ compared }) => compared?.previous ?? []),
  ];
  const passes = (label: Field) => {
    const [now, before] = [valuesWith(label, present), valuesWith(label, previous)];
    const shared = [...before].filter((value) => now.has(value)).length;
    return shared <= 1 && (before.size > shared || Boolean(answer.earlierOnly));
  };
  const isOfTime = (label: Field) => dimensionsOf(metrics).some((one) => one.name === label.name && one.isOfTime);
  return labels.filter((label) => label.name !== 'period' && (isOfTime(label) || isOfCalendar(label))).find(passes)
    ?.name;
}

/** Asks again without the comparison where that would only say that last year has fallen to nothing. */
export function useComparedQuery(request: MetricQuery | undefined, metrics: Metric[]): Answer<MetricAnswer> {
  const compared = useMetricQuery(request);
  const datedBy = useMemo(() => compared.data && datingDimension(compared.data, metrics), [compared.data, metrics]);
  const plain = useMetricQuery(request && datedBy ? { ...request, compare: undefined } : undefined);
  const data = useMemo(() => plain.data && { ...plain.data, datedBy }, [plain.data, datedBy]);
  return datedBy
    ? { ...plain, data, isPlaceholderData: plain.isPlaceholderData || compared.isPlaceholderData }
    : compared;
}
