import { useEffect, useRef, useState } from 'react';
import { useDimensionValues } from '../api/queries';
import type { Metric } from '../api/types';
import { captionIn } from '../data/frame';
import { formatValue } from '../data/values';
import { SearchBox, Segmented } from '../design/controls';
import { Empty, Loaded } from '../design/states';
import { useSettled } from '../state/time';
import { type Filter, filtersOff, filtersOn, setFilters, toggleValue } from './filters';
import { hasDimension, hasTime, type Scope } from './scope';

const senses = [
  { value: 'in', label: 'Include' },
  { value: 'not_in', label: 'Exclude' },
] as const;

interface Props {
  dimension: string;
  label: string;
  scope: Scope;
  metrics: Metric[];
}

/** The values that a dimension has under the other filters, the commonest first. */
export function ValuePicker({ dimension, label, scope, metrics }: Props) {
  const own = filtersOn(scope.filters, dimension);
  const [search, setSearch] = useState('');
  const [op, setOp] = useState<Filter['op']>(own[0]?.op ?? 'in');
  const filter = own.find((other) => other.op === op);
  const owner = metrics.filter((metric) => hasDimension([metric], dimension)).slice(0, 1);
  const values = useDimensionValues({
    ...(hasTime(owner) && scope.days),
    filters: filtersOff(scope.filters, dimension).filter((other) => hasDimension(owner, other.dimension)),
    metric: owner[0]?.name,
    dimension,
    search: useSettled(search),
  });
  const head = useRef<HTMLDivElement>(null);
  useEffect(() => head.current?.querySelector('input')?.focus(), []);

  /** A lone filter is turned round. With one of each sense, this only chooses which is edited. */
  function changeOp(next: Filter['op']) {
    setOp(next);
    if (own.length === 1) setFilters(scope.filters.map((one) => (one === own[0] ? { ...one, op: next } : one)));
  }

  return (
    <>
      <div ref={head} className="stack inset" style={{ width: 260 }}>
        <SearchBox label={`Search ${label.toLowerCase()}`} value={search} onChange={setSearch} />
        <Segmented label="Sense" value={op} options={senses} onChange={changeOp} />
      </div>
      <Loaded query={values}>
        {({ rows, types: [type = ''], truncated }) => {
          const unlisted = search
            ? []
            : (filter?.values ?? []).filter((value) => !rows.some((row) => row[0] === value));
          return (
            <div className="choices" style={{ width: 260 }}>
              {[...unlisted.map((value) => [value, null]), ...rows].map(([value, count]) => (
                <label key={JSON.stringify(value)} className="item">
                  <input
                    type="checkbox"
                    checked={filter?.values.includes(value) ?? false}
                    onChange={() => toggleValue(scope.filters, dimension, value, op)}
                  />
                  <span className={value === null ? 'grow null' : 'grow truncate'}>
                    {captionIn(value, { name: dimension, type })}
                  </span>
                  <span className="muted small numeric" title="Rows">
                    {formatValue(count, 'integer', 'short')}
                  </span>
                </label>
              ))}
              {rows.length === 0 && <Empty title="No value matches" />}
              {truncated && <p className="muted small inset">There are more: search to find them.</p>}
            </div>
          );
        }}
      </Loaded>
    </>
  );
}
