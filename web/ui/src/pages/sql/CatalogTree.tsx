import { ChevronRight, Eye, TextCursorInput, Waypoints } from 'lucide-react';
import { useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { useCatalog } from '../../api/queries';
import type { Table } from '../../api/types';
import { lineageHref } from '../../app/links';
import { ident } from '../../data/sqlText';
import { formatValue, matches, shortType } from '../../data/values';
import { Button } from '../../design/controls';
import { LayerMark, TypeIcon } from '../../design/marks';
import { Empty, Loaded } from '../../design/states';
import { RowsDialog } from '../../grid/RowsDialog';
import { useRelease } from '../../state/address';

const layers = ['gold', 'silver', 'quarantine', 'bronze', 'ops'];

interface Props {
  search: string;
  onInsert: (text: string) => void;
}

const isFound = (item: { name: string; description?: string }, search: string) =>
  matches(item.name, search) || matches(item.description, search);

export function CatalogTree({ search, onInsert }: Props) {
  return (
    <Loaded query={useCatalog(useRelease())}>
      {({ tables }) => {
        const found = tables.filter(
          (table) => isFound(table, search) || table.columns.some((column) => isFound(column, search)),
        );
        if (tables.length === 0) return <Empty title="No tables yet">They appear after the first run.</Empty>;
        if (found.length === 0) return <Empty title="No table or column matches" />;
        return layers.map((layer) => {
          const own = found.filter((table) => table.layer === layer);
          return (
            own.length > 0 && (
              <section key={layer}>
                <h2 className="row eyebrow tree-group">
                  <LayerMark layer={layer} /> {layer}
                </h2>
                <ul>
                  {own.map((table) => (
                    <TableBranch key={table.name} table={table} search={search} onInsert={onInsert} />
                  ))}
                </ul>
              </section>
            )
          );
        });
      }}
    </Loaded>
  );
}

function TableBranch({ table, search, onInsert }: Props & { table: Table }) {
  const [isExpanded, setExpanded] = useState(false);
  const [isPeeking, setPeeking] = useState(false);
  const byColumn = !isFound(table, search);
  const columns = table.columns.filter((column) => isExpanded || (byColumn && isFound(column, search)));
  const trace = (column?: string) =>
    table.layer !== 'ops' && (
      <Button
        icon={Waypoints}
        label={`Lineage of ${column ?? table.name}`}
        onClick={() => navigate(lineageHref(table.name, column))}
      />
    );
  return (
    <li>
      <div className="tree-row">
        <button
          type="button"
          className="item"
          title={table.description}
          aria-expanded={columns.length > 0}
          onClick={() => setExpanded(!isExpanded)}
        >
          <ChevronRight className="chevron" />
          <span className="grow truncate">{table.name}</span>
          {table.rows >= 0 && (
            <span className="muted small numeric">{formatValue(table.rows, 'integer', 'short')}</span>
          )}
        </button>
        <span className="actions">
          <Button icon={Eye} label={`Peek at ${table.name}`} onClick={() => setPeeking(true)} />
          <Button icon={TextCursorInput} label={`Insert ${table.name}`} onClick={() => onInsert(ident(table.name))} />
          {trace()}
        </span>
      </div>
      {columns.length > 0 && (
        <div className="tree-columns">
          {isExpanded && table.description && <p className="muted small">{table.description}</p>}
          {columns.map((column) => (
            <div key={column.name} className="tree-row">
              <button
                type="button"
                className="item"
                title={column.description ?? 'Insert into the editor'}
                onClick={() => onInsert(ident(column.name))}
              >
                <TypeIcon type={column.type} />
                <span className="grow truncate">{column.name}</span>
                <code className="muted truncate">{shortType(column.type)}</code>
              </button>
              <span className="actions">{trace(column.name)}</span>
            </div>
          ))}
        </div>
      )}
      {isPeeking && (
        <RowsDialog
          title={table.name}
          statement={{ sql: `select *\nfrom ${ident(table.name)}`, params: {} }}
          onClose={() => setPeeking(false)}
        />
      )}
    </li>
  );
}
