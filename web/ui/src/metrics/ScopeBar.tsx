import './metrics.css';

import { CalendarDays, Check, ListFilter } from 'lucide-react';
import { Fragment, type ReactNode, useState } from 'react';
import type { Dimension, Metric } from '../api/types';
import { formatDays, grains } from '../data/days';
import { captionIn } from '../data/frame';
import { labelOf, plural } from '../data/values';
import { Button, Chip, Field, Select } from '../design/controls';
import { closePopover, MenuItem, Popover } from '../design/Popover';
import { Note } from '../design/states';
import { setParams } from '../state/address';
import { canFilter, type Filter, filtersOff, filtersOn, setFilters } from './filters';
import { comparisons, dimensionsOf, parseLength, type Scope } from './scope';
import { ValuePicker } from './ValuePicker';

const presets = ['7d', '30d', '90d', '6m', '1y', '2y', 'all'];

const comparisonLabels = {
  previous_period: 'vs previous period',
  previous_year: 'vs previous year',
  none: 'No comparison',
};

function rangeLabel(range: string): string {
  const length = parseLength(range);
  if (!length) return range.includes('..') ? 'Custom' : 'All time';
  return `Last ${range === '1y' ? '12 months' : plural(length.count, length.unit)}`;
}

interface Props {
  scope: Scope;
  /** Those on the page. Without any, only the range can be chosen. */
  metrics: Metric[];
  /** The dimensions that get a button of their own. */
  featured?: string[];
  children?: ReactNode;
}

export function ScopeBar({ scope, metrics, featured = [], children }: Props) {
  const dimensions = dimensionsOf(metrics).filter(canFilter);
  const shown = new Set([
    ...featured.flatMap((one) => dimensions.find(({ name }) => name.toLowerCase() === one.toLowerCase())?.name ?? []),
    ...scope.filters.map((filter) => filter.dimension),
  ]);
  return (
    <>
      <div className="row wrap scope-bar" role="group" aria-label="Range and filters">
        <RangePicker scope={scope} />
        {metrics.length > 0 && (
          <>
            <Select
              label="Grain"
              value={scope.grain}
              options={grains.map((value) => ({ value, label: `By ${value}` }))}
              onChange={(grain) => setParams({ grain })}
            />
            {scope.days && (
              <Select
                label="Comparison"
                value={scope.compare}
                options={comparisons.map((value) => ({ value, label: comparisonLabels[value] }))}
                onChange={(compare) => setParams({ compare })}
              />
            )}
          </>
        )}
        {children}
        {[...shown].map((name) => (
          <DimensionFilter key={name} name={name} scope={scope} metrics={metrics} />
        ))}
        {featured.length === 0 && dimensions.length > 0 && (
          <Popover
            trigger={(props) => (
              <Button variant="quiet" icon={ListFilter} {...props}>
                Filter
              </Button>
            )}
          >
            <NewFilter dimensions={dimensions} scope={scope} metrics={metrics} />
          </Popover>
        )}
        {scope.filters.length > 1 && (
          <Button variant="quiet" onClick={() => setFilters([])}>
            Clear filters
          </Button>
        )}
      </div>
      {scope.unread.length > 0 && (
        <Note tone="warn">
          <p>
            The address has a value of <code>{scope.unread.join(', ')}</code> that cannot be read, so the page does
            without it.
          </p>
        </Note>
      )}
      {scope.spanError && (
        <Note tone="warn">
          <p>The range ends today, as the newest day with data could not be found: {scope.spanError.message}</p>
        </Note>
      )}
    </>
  );
}

function RangePicker({ scope }: { scope: Scope }) {
  const days = scope.days ?? scope.extent;
  const choose = (range: string) => setParams({ range, grain: undefined });
  return (
    <Popover
      trigger={(props) => (
        <Button icon={CalendarDays} {...props}>
          {rangeLabel(scope.range)}
          {scope.isReady && days && <span className="muted">{formatDays(days)}</span>}
        </Button>
      )}
    >
      {presets.map((range) => (
        <MenuItem key={range} hint={range === scope.range && <Check />} onSelect={() => choose(range)}>
          {rangeLabel(range)}
        </MenuItem>
      ))}
      <hr />
      <form
        className="stack inset"
        onSubmit={(event) => {
          event.preventDefault();
          choose((new FormData(event.currentTarget).getAll('day') as string[]).sort().join('..'));
          closePopover(event.currentTarget);
        }}
      >
        <div className="row">
          <Field label="From" name="day" type="date" max="9999-12-31" required defaultValue={days?.from} />
          <Field label="To" name="day" type="date" max="9999-12-31" required defaultValue={days?.to} />
        </div>
        <div className="row">
          <span className="grow muted small">Days are in {scope.timeZone}</span>
          <Button type="submit">Apply</Button>
        </div>
      </form>
    </Popover>
  );
}

function describe({ dimension: name, values }: Filter, type = ''): string {
  if (values.length === 0) return 'nothing';
  const named = values
    .slice(0, 2)
    .map((value) => captionIn(value, { name, type }))
    .join(', ');
  return values.length > 2 ? `${named} +${values.length - 2}` : named;
}

/** A button until it filters, and then a chip. Its popover stays open through the change. */
function DimensionFilter({ name, scope, metrics }: { name: string; scope: Scope; metrics: Metric[] }) {
  const { label = labelOf(name), type } = dimensionsOf(metrics).find((dimension) => dimension.name === name) ?? {};
  const own = filtersOn(scope.filters, name);
  return (
    <Popover
      trigger={(props) =>
        own.length > 0 ? (
          <Chip
            label={`the filter on ${label}`}
            excluding={own.every(({ op }) => op === 'not_in')}
            onRemove={() => setFilters(filtersOff(scope.filters, name))}
          >
            <button type="button" className="truncate" {...props}>
              {label}
              {own.map((filter, i) => (
                <Fragment key={i}>
                  {i > 0 ? ', and' : ' is'} {filter.op === 'not_in' && 'not '}
                  <b>{describe(filter, type)}</b>
                </Fragment>
              ))}
            </button>
          </Chip>
        ) : (
          <Button variant="quiet" icon={ListFilter} {...props}>
            {label}
          </Button>
        )
      }
    >
      <ValuePicker dimension={name} label={label} scope={scope} metrics={metrics} />
    </Popover>
  );
}

function NewFilter({ dimensions, ...rest }: { dimensions: Dimension[]; scope: Scope; metrics: Metric[] }) {
  const [chosen, setChosen] = useState<Dimension>();
  if (chosen) return <ValuePicker dimension={chosen.name} label={chosen.label} {...rest} />;
  return dimensions.map((dimension) => (
    <button
      key={dimension.name}
      type="button"
      className="item"
      title={dimension.description}
      onClick={() => setChosen(dimension)}
    >
      {dimension.label}
    </button>
  ));
}
