import './charts.css';

import { calendarOrder, periodOrder } from '../data/days';
import { captionOf, type Field, type Frame } from '../data/frame';
import { formatCount, formatValue, kindOf, numberOf, plural, textOf } from '../data/values';
import { classes } from '../design/controls';
import { barOf, Change, describe, pickHint, share } from './figures';

const usualHeatRows = 60;
const mostHeatColumns = 40;

const keyOf = (...cells: unknown[]) => JSON.stringify(cells);

/** A field's distinct values in rising order, NULL last, each with its label. */
function axisOf(rows: unknown[][], field: Field) {
  const kind = kindOf(field.type);
  const cells = [...new Map(rows.map((row) => [keyOf(row[field.index]), row[field.index]])).values()];
  const texts = cells.filter((cell) => cell !== null).map((cell) => textOf(cell));
  const placeOf = kind === 'number' ? Number : (calendarOrder(texts) ?? periodOrder(texts));
  const order = (a: string, b: string) =>
    placeOf ? placeOf(a) - placeOf(b) : a.localeCompare(b, 'en', { numeric: true });
  return cells
    .sort((a, b) => Number(a === null) - Number(b === null) || order(textOf(a), textOf(b)))
    .map((cell) => ({ cell, key: keyOf(cell), label: captionOf(cell, field) }));
}

/** As short as a cell needs, unless that would make some look like none or all, or cents like fractions. */
function briefly(cell: unknown, format?: string): string {
  const size = Math.abs(Number(cell));
  if (format !== 'percent') return formatValue(cell, format, size < 100 ? 'full' : 'short');
  const isBlurred = [0, 100].includes(Math.round(100 * size)) && !Number.isInteger(size);
  return isBlurred ? formatValue(cell, format) : `${Math.round(100 * Number(cell))}%`;
}

interface HeatmapProps {
  frame: Frame;
  label: string;
  /** Of its rows. */
  limit?: number;
}

export function Heatmap({ frame: { labels, measures, rows }, label, limit = usualHeatRows }: HeatmapProps) {
  const [[down, across], [measure]] = [labels, measures];
  if (!down || !across || !measure) return null;
  const cells = new Map(rows.map((row) => [keyOf(row[down.index], row[across.index]), row[measure.index]]));
  const [allLines, allColumns] = [axisOf(rows, down), axisOf(rows, across)];
  const [lines, columns] = [allLines.slice(-limit), allColumns.slice(0, mostHeatColumns)];
  const sizeOf = (cell: unknown) => Math.abs(numberOf(cell) ?? 0);
  const largest = rows.reduce((most, row) => Math.max(most, sizeOf(row[measure.index])), 0) || 1;
  // The root keeps small values apart where one column, such as a cohort's first month, dwarfs the rest.
  const heatOf = (cell: unknown) => Math.sqrt(sizeOf(cell) / largest);
  return (
    <>
      <div className="bounded" tabIndex={0} role="group" aria-label={label}>
        <table className="heatmap">
          <thead>
            <tr>
              <th scope="col">
                <span>{down.label}</span>
              </th>
              {columns.map((column) => (
                <th key={column.key} scope="col" title={`${across.label} ${column.label}`}>
                  <span>{column.label}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {lines.map((line) => (
              <tr key={line.key}>
                <th scope="row">
                  <span>{line.label}</span>
                </th>
                {columns.map((column) => {
                  const cell = cells.get(keyOf(line.cell, column.cell)) ?? null;
                  const title = `${line.label}, ${across.label} ${column.label}: ${formatValue(cell, measure.format)}`;
                  return (
                    <td
                      key={column.key}
                      title={title}
                      className={classes(Number(cell) < 0 && 'negative')}
                      style={share(heatOf(cell))}
                    >
                      {cell !== null && briefly(cell, measure.format)}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {lines.length < allLines.length && (
        <p className="muted small">
          The last {lines.length} of {formatCount(allLines.length)} rows
        </p>
      )}
      {columns.length < allColumns.length && (
        <p className="muted small">
          The first {columns.length} of {formatCount(allColumns.length)} columns
        </p>
      )}
      {cells.size < rows.length && (
        <p className="muted small">Without {plural(rows.length - cells.size, 'row')} whose cell a later row has too</p>
      )}
    </>
  );
}

interface TableProps {
  frame: Frame;
  label: string;
  /** Whether the rows hold only part of a period, which then says so. */
  isInPart?: (period: string) => boolean;
  /** Returns what a click on one of a label's values does, if anything. */
  picker?: (field: Field) => ((cell: unknown, exclude: boolean) => void) | undefined;
}

/** A short result, formatted for reading. */
export function FrameTable({ frame: { labels, measures, rows }, label, isInPart, picker }: TableProps) {
  const fields = [...labels, ...measures].sort((a, b) => a.index - b.index);
  const cellOf = (field: Field, row: unknown[]) => {
    const cell = row[field.index];
    if (measures.includes(field)) {
      return (
        <>
          {formatValue(cell, field.format)}
          {field.compared && field.compared.percent >= 0 && <Change percent={row[field.compared.percent]} />}
        </>
      );
    }
    const [text, pick] = [captionOf(cell, field), picker?.(field)];
    if (field.name === 'period' && isInPart?.(textOf(cell))) return `${text} (in part)`;
    return pick ? (
      <button type="button" className="link" title={pickHint} onClick={(event) => pick(cell, event.altKey)}>
        {text}
      </button>
    ) : (
      text
    );
  };
  return (
    <div className="bounded" style={{ margin: '0 -16px -6px' }} tabIndex={0} role="group" aria-label={label}>
      <table className="table figures">
        <thead>
          <tr>
            {fields.map((field) => (
              <th key={field.index} scope="col" className={classes(measures.includes(field) && 'numeric')}>
                {field.label}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, i) => (
            <tr key={i}>
              {fields.map((field) => (
                <td
                  key={field.index}
                  title={
                    field.compared ? describe(barOf(field.label, field, row)) : textOf(row[field.index], field.type)
                  }
                  className={classes(
                    measures.includes(field) && 'numeric',
                    field.grain && 'period',
                    row[field.index] === null && 'null',
                  )}
                >
                  {cellOf(field, row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
