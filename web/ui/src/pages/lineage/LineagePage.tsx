import { useQuery } from '@tanstack/react-query';
import { Waypoints } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { api, body } from '../../api/client';
import { useLineage, useMetrics } from '../../api/queries';
import type { Lineage, LineageNode } from '../../api/types';
import { matches } from '../../data/values';
import { Button, SearchBox, Segmented } from '../../design/controls';
import { LayerMark } from '../../design/marks';
import { revealed } from '../../design/revealed';
import { Empty, Loaded, Mistakes, Note } from '../../design/states';
import { FlowGraph } from '../../graph/FlowGraph';
import { oneOf, setParams, useParams } from '../../state/address';
import { allRows, describeImpact, drawColumns, drawTables, pick, shortName } from './views';

const layers = ['gold', 'metrics', 'dashboards', 'silver', 'bronze', 'quarantine', 'file'];

const directions = [
  { value: '', label: 'Both' },
  { value: 'upstream', label: 'Comes from' },
  { value: 'impact', label: 'Impact' },
] as const;

export default function LineagePage() {
  const id = useParams().get('column');
  return (
    <Loaded query={useLineage()}>
      {(lineage) => {
        if (lineage.nodes.length === 0)
          return (
            <Empty icon={Waypoints} title="Nothing to trace yet">
              Add a source, and land a file.
            </Empty>
          );
        const chosen = lineage.nodes.find((node) => node.id === id);
        return (
          <div className="columns">
            <ColumnList nodes={lineage.nodes} chosen={chosen} />
            <div className="stack grow" style={{ gap: 0 }}>
              {lineage.incomplete && <Incomplete />}
              {id && !chosen ? (
                <UnknownColumn id={id} />
              ) : chosen && chosen.column !== allRows ? (
                <ColumnTrace chosen={chosen} />
              ) : (
                <TableTrace lineage={lineage} chosen={chosen} />
              )}
            </div>
          </div>
        );
      }}
    </Loaded>
  );
}

function Heading({ title, about, children }: { title: string; about: string; children: ReactNode }) {
  return (
    <header className="toolbar" style={{ gap: 12, padding: '14px 20px' }}>
      <div className="grow" style={{ minWidth: 'min(300px, 100%)' }}>
        <h1 style={{ overflowWrap: 'anywhere' }}>{title}</h1>
        <p className="muted">{about}&nbsp;</p>
      </div>
      {children}
    </header>
  );
}

function Incomplete() {
  return (
    <div className="stack" style={{ padding: '14px 20px' }}>
      <Note tone="warn">A metrics file has a mistake, so metrics and panels may be missing here.</Note>
      <Mistakes mistakes={useMetrics().data?.mistakes} />
    </div>
  );
}

function UnknownColumn({ id }: { id: string }) {
  return (
    <Empty icon={Waypoints} title={`The project has no column ${id}`}>
      <p>It may have been renamed or removed since this link was made.</p>
      <Button onClick={() => pick('')}>All tables</Button>
    </Empty>
  );
}

function TableTrace({ lineage, chosen }: { lineage: Lineage; chosen?: LineageNode }) {
  return (
    <>
      <Heading
        title={chosen?.table ?? 'Lineage'}
        about={
          chosen
            ? 'What it reads and what it feeds. Choose a column to trace its values.'
            : 'From files to dashboards. Choose a table, or search for a column.'
        }
      >
        {chosen && <Button onClick={() => pick('')}>All tables</Button>}
      </Heading>
      <FlowGraph label="Graph of the tables" {...drawTables(lineage, chosen?.table)} />
    </>
  );
}

function ColumnTrace({ chosen: { id } }: { chosen: LineageNode }) {
  const params = useParams();
  const direction = oneOf(params.get('show'), ['upstream', 'impact'] as const) ?? '';
  const withFilters = params.has('filters');
  const traces = useQuery({
    queryKey: ['lineage', id],
    async queryFn() {
      const asked = { params: { query: { column: id } } };
      const [upstream, impact] = await Promise.all([
        body(api.GET('/api/lineage/upstream', asked)),
        body(api.GET('/api/lineage/impact', asked)),
      ]);
      return { upstream, impact };
    },
  });
  return (
    <>
      <Heading title={id} about={traces.data ? describeImpact(traces.data.impact, withFilters) : ''}>
        <label className="row" title="Columns that only filter, join, group or order are drawn with grey dashes">
          <input
            type="checkbox"
            checked={withFilters}
            onChange={() => setParams({ filters: withFilters ? '' : 'on' })}
          />
          Joins and filters
        </label>
        <Segmented label="Direction" value={direction} options={directions} onChange={(show) => setParams({ show })} />
      </Heading>
      <Loaded query={traces}>
        {(both) => (
          <FlowGraph
            label="Graph of the columns"
            {...drawColumns(direction ? [both[direction]] : [both.upstream, both.impact], id, withFilters)}
          />
        )}
      </Loaded>
    </>
  );
}

function ColumnList({ nodes, chosen }: { nodes: LineageNode[]; chosen?: LineageNode }) {
  const [search, setSearch] = useState('');
  const found = nodes.filter((node) => matches(node.id, search));
  const tables = [...Map.groupBy(found, (node) => node.table)];
  return (
    <aside className="sidebar" aria-label="Tables and columns">
      <header>
        <SearchBox label="Search columns" value={search} onChange={setSearch} />
      </header>
      <div className="scroll list">
        {tables.length === 0 && <Empty title="No column matches" />}
        {layers.flatMap((layer) =>
          tables
            .filter(([, own]) => own[0]?.layer === layer)
            .sort(([a], [b]) => a.localeCompare(b))
            .map(([table, own]) => (
              <div key={table}>
                <button
                  ref={chosen?.id === `${table}.${allRows}` ? revealed : undefined}
                  type="button"
                  className="item"
                  aria-current={chosen?.id === `${table}.${allRows}`}
                  onClick={() => pick(`${table}.${allRows}`)}
                >
                  <LayerMark layer={layer} />
                  <span className="grow truncate">{shortName(table)}</span>
                  {shortName(table) !== table && <span className="muted small">{layer}</span>}
                </button>
                {(search || table === chosen?.table) &&
                  own
                    .filter((node) => node.column !== allRows)
                    .map((node) => (
                      <button
                        key={node.id}
                        ref={node === chosen ? revealed : undefined}
                        type="button"
                        className="item small"
                        style={{ paddingLeft: 32 }}
                        title={node.id}
                        aria-current={node === chosen}
                        onClick={() => pick(node.id)}
                      >
                        <span className="truncate">{node.column}</span>
                      </button>
                    ))}
              </div>
            )),
        )}
      </div>
    </aside>
  );
}
