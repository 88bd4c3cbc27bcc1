import type { MetricResult } from '../api/types';
import { Change } from '../charts/figures';
import { formatValue, lengthFor, numberOf } from '../data/values';
import { comparedIn } from './answers';

export function Figure({ value, format }: { value: unknown; format?: string }) {
  return (
    <p className="figure truncate" title={formatValue(value, format)}>
      {formatValue(value, format, lengthFor(numberOf(value) ?? 0))}
    </p>
  );
}

/** A metric's total over the range, and how it has changed. */
export function Total({ answer, format }: { answer: MetricResult; format?: string }) {
  const { value, previous, difference, percent } = comparedIn(answer, answer.result.rows[0]);
  const change = numberOf(difference);
  const brief = (cell: unknown) => formatValue(cell, format, Math.abs(numberOf(cell) ?? 0) < 1000 ? 'full' : 'short');
  const amount = brief(difference).replace('-', '−').replace('%', ' pt');
  return (
    <>
      <Figure value={value} format={format} />
      {previous !== undefined && (
        <p className="muted small truncate" title={`Before: ${formatValue(previous, format)}`}>
          {change === null ? (
            'Nothing to compare with'
          ) : (
            <>
              <Change percent={percent} /> {change > 0 && '+'}
              {amount} from {brief(previous)}
            </>
          )}
        </p>
      )}
    </>
  );
}
