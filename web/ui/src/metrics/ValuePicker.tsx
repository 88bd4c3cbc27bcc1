import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { useEffect, useRef, useState } from 'react';
import { api, body } from '../api/client';
import type { Metric } from '../api/types';
import { formatValue, textOf } from '../data/values';
import { SearchBox, Segmented } from '../design/controls';
import { Empty, Loaded } from '../design/states';
import { useRelease } from '../state/address';
import { useSettled } from '../state/time';
import { type Filter, hasDimension, restrict, type Scope, setFilters, toggleValue } from './scope';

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
  const filter = scope.filters.find((other) => other.dimension === dimension);
  const [search, setSearch] = useState('');
  const [op, setOp] = useState<Filter['op']>(filter?.op ?? 'in');
  const owner = metrics.filter((metric) => hasDimension([metric], dimension)).slice(0, 1);
  const others = { ...scope, filters: scope.filters.filter((other) => other !== filter) };
  const request = {
    ...restrict(others, { metrics: owner, by: [] }),
    metric: owner[0]?.name,
    dimension,
    search: useSettled(search),
    release: useRelease(),
  };
  const values = useQuery({
    queryKey: ['values', request],
    queryFn: ({ signal }) => body(api.POST('/api/metrics/values', { body: request, signal })),
    placeholderData: keepPreviousData,
  });
  const head = useRef<HTMLDivElement>(null);
  useEffect(() => head.current?.querySelector('input')?.focus(), []);

  function changeOp(next: Filter['op']) {
    setOp(next);
    if (filter) setFilters(scope.filters.map((other) => (other === filter ? { ...filter, op: next } : other)));
  }

  return (
    <>
      <div ref={head} className="stack inset" style={{ width: 260 }}>
        <SearchBox label={`Search ${label.toLowerCase()}`} value={search} onChange={setSearch} />
        <Segmented label="Sense" value={op} options={senses} onChange={changeOp} />
      </div>
      <Loaded query={values}>
        {({ rows, truncated }) => {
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
                  <span className={value === null ? 'grow null' : 'grow truncate'}>{textOf(value)}</span>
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
