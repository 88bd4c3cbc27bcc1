import { ArrowDown, ArrowUp, ChevronDown, CircleSlash, Copy } from 'lucide-react';
import { useState } from 'react';
import { asSubquery } from '../../data/sqlText';
import { Button } from '../../design/controls';
import { closePopover, MenuItem, Popover } from '../../design/Popover';
import { Empty } from '../../design/states';
import { copy } from '../../design/Toast';
import { DataGrid } from '../../grid/DataGrid';
import type { Cell } from '../../grid/selection';
import { createSavedStore, useStore } from '../../state/store';
import type { Answer } from './execution';
import { Profiles } from './Profiles';
import type { Condition, Refinement } from './refine';
import { RowInspector } from './RowInspector';

export const showsProfiles = createSavedStore('profiles', innerWidth >= 1280);

export function ResultTable({ answer, onRefine }: { answer: Answer; onRefine: (next: Refinement) => void }) {
  const { result, refinement, statement } = answer;
  const [opened, setOpened] = useState<Cell>();
  const hasProfiles = useStore(showsProfiles);
  const canRefine = asSubquery(statement.sql) !== undefined;
  const { sort, conditions } = refinement;
  const sortBy = (column: number, descending: boolean) => onRefine({ conditions, sort: { column, descending } });
  const filter = (condition: Condition) => onRefine({ sort, conditions: [...conditions, condition] });

  function cycleSort(column: number) {
    if (sort?.column === column && sort.descending) onRefine({ conditions });
    else sortBy(column, sort?.column === column);
  }

  const columnMenu = (column: number) => {
    const name = result.columns[column] ?? '';
    return (
      <Popover trigger={(props) => <Button icon={ChevronDown} label={`Sort or filter ${name}`} {...props} />}>
        <div className="stack inset">
          <input
            className="input"
            aria-label="Contains"
            placeholder="Contains…"
            onKeyDown={({ key, currentTarget }) => {
              if (key !== 'Enter' || !currentTarget.value) return;
              filter({ column, test: 'contains', value: currentTarget.value });
              closePopover(currentTarget);
            }}
          />
        </div>
        <MenuItem icon={CircleSlash} onSelect={() => filter({ column, test: 'is not', value: null })}>
          Leave out NULL
        </MenuItem>
        <hr />
        <MenuItem icon={ArrowUp} onSelect={() => sortBy(column, false)}>
          Sort ascending
        </MenuItem>
        <MenuItem icon={ArrowDown} onSelect={() => sortBy(column, true)}>
          Sort descending
        </MenuItem>
        <hr />
        <MenuItem icon={Copy} onSelect={() => copy(name, 'the name')}>
          Copy the name
        </MenuItem>
      </Popover>
    );
  };

  if (result.rowCount === 0) return <Empty title="No rows">Its columns are {result.columns.join(', ')}.</Empty>;
  return (
    <>
      <DataGrid
        result={result}
        sort={sort}
        onSort={canRefine ? cycleSort : undefined}
        columnMenu={canRefine ? columnMenu : undefined}
        onActivate={(cell, open) => setOpened(open || opened ? cell : undefined)}
      />
      {opened && opened.row < result.rowCount ? (
        <RowInspector
          result={result}
          cell={opened}
          onFilter={canRefine ? filter : undefined}
          onClose={() => setOpened(undefined)}
        />
      ) : (
        hasProfiles && canRefine && <Profiles answer={answer} />
      )}
    </>
  );
}
