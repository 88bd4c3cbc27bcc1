import { ChartColumn } from 'lucide-react';
import { useMemo } from 'react';
import type { Result } from '../../api/types';
import { Chart } from '../../charts/Chart';
import { type Plot, plotOfQuery, plotTypes, repeatsX } from '../../charts/plot';
import { type Field, fieldsOf, isPeriod } from '../../data/frame';
import { capitalize, exactFormat, formatCount, plural } from '../../data/values';
import { Segmented, Select } from '../../design/controls';
import { Empty } from '../../design/states';
import { type ChartSettings, type Choice, choiceOf, firstChoice, isNumber, settingsOf } from './chartChoice';
import { keysOf } from './columnKeys';

const mostDrawn = 10_000;
const none = -1;

function plotFor({ type, x, y, series }: Choice, fields: Field[], result: Result): Plot {
  const rows = result.rows.slice(0, mostDrawn);
  // Bars stand in the order of the rows, but periods are read in their own.
  if (type === 'bar' && isPeriod(x)) rows.sort((a, b) => Number(a[x.index]) - Number(b[x.index]));
  const measures = y ? [y] : fields.filter((field) => isNumber(field) && field !== x);
  return plotOfQuery({ labels: y && series ? [x, series] : [x], measures, rows }, type);
}

interface Props {
  result: Result;
  /** Undefined until one has been changed. */
  settings?: ChartSettings;
  onChange: (settings: ChartSettings) => void;
}

export default function ResultChart({ result, settings, onChange }: Props) {
  const chart = useMemo(() => {
    const keys = keysOf(result.columns);
    const fields = fieldsOf(result).map((field) => ({ ...field, label: keys[field.index] ?? '', format: exactFormat }));
    const first = firstChoice(fields, result.rows);
    const choice = first && choiceOf(settings ?? settingsOf(first), fields, first);
    return choice && { fields, choice, plot: plotFor(choice, fields, result) };
  }, [result, settings]);

  if (!chart) {
    return (
      <Empty icon={ChartColumn} title="Nothing to chart">
        A chart needs a column of numbers, and another to lay them along.
      </Empty>
    );
  }
  const { fields, choice, plot } = chart;
  const change = (part: Partial<Choice>) => onChange(settingsOf({ ...choice, ...part }));
  const options = (prefix: string, offered: Field[]) =>
    offered.map((field) => ({ value: field.index, label: `${prefix} ${field.label}` }));
  return (
    <div className="stack result-chart">
      <div className="row wrap">
        <Segmented
          label="Type of chart"
          value={choice.type}
          options={plotTypes.map((value) => ({ value, label: capitalize(value) }))}
          onChange={(type) => change({ type })}
        />
        <Select
          label="X axis"
          value={choice.x.index}
          options={options('X:', fields)}
          onChange={(index) => change({ x: fields[index] })}
        />
        <Select
          label="Y axis"
          value={choice.y?.index ?? none}
          options={[...options('Y:', fields.filter(isNumber)), { value: none, label: 'Y: every number' }]}
          onChange={(index) => change({ y: fields[index] })}
        />
        {choice.y && (
          <Select
            label="Series"
            value={choice.series?.index ?? none}
            options={[{ value: none, label: 'One series' }, ...options('By', fields)]}
            onChange={(index) => change({ series: fields[index] })}
          />
        )}
        {choice.lacking.map((key) => (
          <span key={key} className="badge" data-tone="warn">
            This result has no {key} to draw
          </span>
        ))}
        {result.rowCount > mostDrawn && (
          <span className="badge" data-tone="warn">
            The first {formatCount(mostDrawn)} rows
          </span>
        )}
        {repeatsX(plot) && choice.type !== 'scatter' && (
          <span className="badge" data-tone="warn">
            Rows with the same X are not added up
          </span>
        )}
        {plot.unplaced > 0 && (
          <span className="badge" data-tone="warn">
            Without {plural(plot.unplaced, 'row')} whose X is NULL or not finite
          </span>
        )}
      </div>
      <Chart plot={plot} label={`Chart of ${plot.series.map((series) => series.name).join(', ')}`} />
    </div>
  );
}
