import './charts.css';

import type { CSSProperties } from 'react';
import { captionOf, type Field, type Frame } from '../data/frame';
import { formatCount, formatValue, lengthFor, numberOf } from '../data/values';
import { classes } from '../design/controls';

/** How much of its room a mark fills. */
export const share = (fraction: number) => ({ '--share': `${(100 * fraction).toFixed(2)}%` }) as CSSProperties;

/** A change in percent. It is blank, but keeps its place, where there was nothing to compare with. */
export function Change({ percent }: { percent: unknown }) {
  const value = numberOf(percent);
  const size = formatValue(Math.abs(value ?? 0) / 100, 'percent');
  const sign = size === '0.0%' ? 0 : Math.sign(value ?? 0);
  return (
    <span className="change numeric" data-tone={['bad', 'neutral', 'good'][sign + 1]}>
      {value !== null && `${['−', '', '+'][sign + 1] ?? ''}${size}`}
    </span>
  );
}

/** A null is a gap. */
export function Sparkline({ values }: { values: (number | null)[] }) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(...known, 0), Math.max(...known, 0)];
  const heightOf = (value: number) => (high > low ? (high - value) / (high - low) : 1);
  const runs: { x: number; y: number }[][] = [];
  values.forEach((value, x) => {
    if (value === null) return;
    if ((values[x - 1] ?? null) === null) runs.push([]);
    runs.at(-1)?.push({ x, y: heightOf(value) });
  });
  return (
    <svg
      className="sparkline"
      viewBox={`0 0 ${Math.max(values.length - 1, 1)} 1`}
      preserveAspectRatio="none"
      aria-hidden
    >
      {runs.map((run, i) => {
        const points = run.map(({ x, y }) => `${x},${y}`).join(' ');
        return (
          <g key={i}>
            <polygon points={`${run[0]?.x ?? 0},${heightOf(0)} ${points} ${run.at(-1)?.x ?? 0},${heightOf(0)}`} />
            <path d={`M${points}h0`} />
          </g>
        );
      })}
    </svg>
  );
}

export const pickHint = 'Click to filter; with Alt, to exclude';

export interface Bar {
  label: string;
  value: unknown;
  /** In place of the list's. */
  format?: string;
  /** Undefined without a comparison. */
  previous?: unknown;
  /** In percent. */
  change?: unknown;
  chosen?: 'included' | 'excluded';
  /** Alt and a click ask to exclude. */
  onPick?: (exclude: boolean) => void;
}

/** All that is known of a value, without rounding to fit. */
export function describe({ label, value, format, previous }: Bar, listFormat?: string): string {
  const spelt = (cell: unknown) => formatValue(cell, format ?? listFormat);
  return `${label}: ${spelt(value)}${previous === undefined ? '' : `, from ${spelt(previous)}`}`;
}

const sizeOf = (bar: Bar) => Math.abs(numberOf(bar.value) ?? 0);

/** Ranked values, each over a bar of its size. */
export function BarList({ bars, format }: { bars: Bar[]; format?: string }) {
  const largest = Math.max(...bars.map(sizeOf)) || 1;
  return (
    <div className="bars" style={{ '--count': bars.length } as CSSProperties}>
      {bars.map((bar, i) => {
        const content = (
          <>
            <span
              className={classes('bar truncate', Number(bar.value) < 0 && 'negative')}
              style={share(sizeOf(bar) / largest)}
            >
              {bar.label}
            </span>
            <span className="numeric">{formatValue(bar.value, bar.format ?? format, lengthFor(largest))}</span>
            {bar.change !== undefined && <Change percent={bar.change} />}
          </>
        );
        const title = describe(bar, format);
        return bar.onPick ? (
          <button
            key={i}
            type="button"
            className={bar.chosen}
            title={`${title}\n${pickHint}`}
            aria-pressed={bar.chosen === 'included'}
            onClick={(event) => bar.onPick?.(event.altKey)}
          >
            {content}
          </button>
        ) : (
          <div key={i} title={title}>
            {content}
          </div>
        );
      })}
    </div>
  );
}

/** A measure's value in one row. */
export function barOf(label: string, { index, format, compared }: Field, row: unknown[] = []): Bar {
  return {
    label,
    format,
    value: row[index],
    ...(compared && { previous: row[compared.previous], change: row[compared.percent] }),
  };
}

/** A frame's rows as its first label and its first measure or, without a label, its measures. */
export function barsOf({ labels: [label], measures, rows }: Frame): Bar[] {
  if (!label) return measures.map((measure) => barOf(measure.label, measure, rows[0]));
  return measures
    .slice(0, 1)
    .flatMap((measure) => rows.map((row) => barOf(captionOf(row[label.index], label), measure, row)));
}

export function Funnel({ steps }: { steps: Bar[] }) {
  const largest = Math.max(...steps.map(sizeOf)) || 1;
  return (
    <ol className="funnel">
      {steps.map((step, i) => {
        const [value, before] = [numberOf(step.value), numberOf(steps[i - 1]?.value)];
        const kept = value !== null && before ? value / before : undefined;
        return (
          <li key={i} title={describe(step)}>
            <div className="row">
              <span className="grow">{step.label}</span>
              {kept !== undefined && kept >= 0 && (
                <span className="muted small kept">{formatValue(kept, 'percent')} of the step before</span>
              )}
              <b className="numeric">{formatValue(step.value, step.format, lengthFor(largest))}</b>
              {step.change !== undefined && <Change percent={step.change} />}
            </div>
            <div className={classes('track', (value ?? 0) < 0 && 'negative')} style={share(sizeOf(step) / largest)} />
          </li>
        );
      })}
    </ol>
  );
}

interface CutProps {
  shown: number;
  total?: number;
  /** Those of the total that are there only because of a comparison. */
  earlierOnly?: number;
  which?: 'largest' | 'newest' | 'first';
}

export function describeCut({ shown, total = shown, earlierOnly = 0, which = 'largest' }: CutProps): string {
  const some = which === 'first' ? `first ${formatCount(shown)}` : `${formatCount(shown)} ${which}`;
  const outOf = (count: number) => `The ${some} of ${formatCount(count)}`;
  if (earlierOnly === 0) return outOf(total);
  const [present, gone] = [total - earlierOnly, formatCount(earlierOnly)];
  return which === 'largest' && shown <= present
    ? `${outOf(present)}; ${gone} more had only an earlier value`
    : `${outOf(total)}, of which ${gone} had only an earlier value`;
}

/** Says that only some of the rows are on show, if that is so. */
export function Cut(cut: CutProps) {
  return (cut.total ?? 0) > cut.shown ? <p className="muted small">{describeCut(cut)}</p> : null;
}
