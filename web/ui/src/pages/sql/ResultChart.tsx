import { ChartColumn } from 'lucide-react';
import { useMemo, useState } from 'react';
import type { Result } from '../../api/types';
import { Chart } from '../../charts/Chart';
import { type Plot, plotOf, plotTypes } from '../../charts/plot';
import { type Field, fieldsOf } from '../../data/frame';
import { capitalize, exactFormat, formatCount, kindOf, plural } from '../../data/values';
import { Segmented, Select } from '../../design/controls';
import { Empty } from '../../design/states';

const mostDrawn = 10_000;
const [none, every] = [-1, -2];

interface Choice {
  type: Plot['type'];
  along: number;
  measure: number;
  split: number;
}

const isNumber = (field: Field) => kindOf(field.type) === 'number';

/** Time makes a line, text bars, and numbers alone a scatter. A second label splits the series. */
function firstChoice(fields: Field[]): Choice {
  const time = fields.find((field) => kindOf(field.type) === 'time');
  const along = time ?? fields.find((field) => !isNumber(field)) ?? fields[0];
  const split = fields.find((field) => field !== along && kindOf(field.type) === 'text');
  return {
    type: time ? 'line' : along && isNumber(along) ? 'scatter' : 'bar',
    along: along?.index ?? 0,
    measure: fields.find((field) => field !== along && isNumber(field))?.index ?? none,
    split: split?.index ?? none,
  };
}

export default function ResultChart({ result }: { result: Result }) {
  const fields = useMemo(
    () => fieldsOf(result).map((field) => ({ ...field, label: field.name, format: exactFormat })),
    [result],
  );
  const [choice, setChoice] = useState(() => firstChoice(fields));
  const plot = useMemo(() => {
    const measures = fields.filter((field) =>
      choice.measure === every ? isNumber(field) && field.index !== choice.along : field.index === choice.measure,
    );
    const labels = [choice.along, choice.measure === every ? none : choice.split].flatMap(
      (index) => fields[index] ?? [],
    );
    return plotOf({ labels, measures, rows: result.rows.slice(0, mostDrawn) }, choice.type);
  }, [choice, fields, result]);

  if (choice.measure === none) {
    return (
      <Empty icon={ChartColumn} title="Nothing to chart">
        A chart needs a column of numbers, and another to lay them along.
      </Empty>
    );
  }
  const change = (part: Partial<Choice>) => setChoice({ ...choice, ...part });
  const options = (prefix: string, offered: Field[]) =>
    offered.map((field) => ({ value: field.index, label: `${prefix} ${field.name}` }));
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
          value={choice.along}
          options={options('X:', fields)}
          onChange={(along) => change({ along })}
        />
        <Select
          label="Y axis"
          value={choice.measure}
          options={[...options('Y:', fields.filter(isNumber)), { value: every, label: 'Y: every number' }]}
          onChange={(measure) => change({ measure })}
        />
        {choice.measure !== every && (
          <Select
            label="Series"
            value={choice.split}
            options={[{ value: none, label: 'One series' }, ...options('By', fields)]}
            onChange={(split) => change({ split })}
          />
        )}
        {result.rowCount > mostDrawn && (
          <span className="badge" data-tone="warn">
            The first {formatCount(mostDrawn)} rows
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
