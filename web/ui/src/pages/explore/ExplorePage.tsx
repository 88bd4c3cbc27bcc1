import { ChevronDown, Compass, Sigma } from 'lucide-react';
import { useMemo, useState } from 'react';
import { useMetricQuery, useMetrics } from '../../api/queries';
import type { Metric } from '../../api/types';
import { preloadCharts } from '../../charts/Chart';
import { labelOf, matches, plural } from '../../data/values';
import { Button, SearchBox, Select } from '../../design/controls';
import { Popover } from '../../design/Popover';
import { Empty, Loaded, Mistakes } from '../../design/states';
import { filtersOff } from '../../metrics/filters';
import { OneEdition } from '../../metrics/OneEdition';
import { Answered } from '../../metrics/PanelCard';
import { MetricCard, MissingPanel, RankingPanel, TrendChart } from '../../metrics/panels';
import {
  comparisonFor,
  dimensionsOf,
  hasDimension,
  hasTime,
  metricsNamed,
  named,
  requestFor,
  type Scope,
  useScope,
} from '../../metrics/scope';
import { ScopeBar } from '../../metrics/ScopeBar';
import { Total } from '../../metrics/Total';
import { useTrend } from '../../metrics/trend';
import { setParams, useParams } from '../../state/address';
import { createPalette, type Palette, usePalette } from './palette';
import { panelYaml, type Shape } from './panelYaml';

preloadCharts();

const defaults = { range: '90d', compare: 'previous_period' };
const mostSeries = 6;
const mostBars = 7;

export default function ExplorePage() {
  return (
    <OneEdition>
      <Metrics />
    </OneEdition>
  );
}

function Metrics() {
  return (
    <div className="page">
      <Loaded query={useMetrics()}>
        {({ metrics, mistakes, incomplete }) => (
          <>
            <Mistakes mistakes={mistakes} />
            {metrics.length > 0 ? (
              <Explorer known={metrics} />
            ) : incomplete ? (
              <Empty icon={Compass} title="No metric can be shown">
                Their definitions have mistakes, or do not fit this release. An operator can see which.
              </Empty>
            ) : (
              <Empty icon={Compass} title="No metrics yet">
                Define them in <code>metrics/NAME.yml</code> and run the pipeline. They can then be cut by any dimension
                here, without SQL.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

/** Without a choice: the first few metrics of the file that has the most. */
function firstMetrics(known: Metric[]): Metric[] {
  const [largest = []] = [...Map.groupBy(known, (metric) => metric.model).values()].sort((a, b) => b.length - a.length);
  return largest.slice(0, 3);
}

function Explorer({ known }: { known: Metric[] }) {
  const params = useParams();
  const names = params.get('metrics');
  const { shown, missing } = useMemo(() => {
    const chosen = [...new Set(names?.split(',').filter(Boolean))];
    if (chosen.length === 0) return { shown: firstMetrics(known), missing: [] };
    return { shown: metricsNamed(chosen, known), missing: chosen.filter((name) => !named(name, known)) };
  }, [names, known]);
  const scope = useScope(defaults, shown);
  const rank = params.get('rank');
  const ranked = named(rank ?? '', shown) ?? shown[0];
  const unread = rank && !named(rank, shown) ? [...scope.unread, 'rank'] : scope.unread;
  const split = params.get('split') ?? '';
  // Another split has other values, which start from the first colour again.
  const { palette } = useMemo(() => ({ split, palette: createPalette() }), [split]);
  const splits = dimensionsOf(shown).map(({ name, label }) => ({
    value: name,
    label: `Split by ${label.toLowerCase()}`,
  }));
  if (split && !splits.some(({ value }) => value === split)) splits.push({ value: split, label: `Split by ${split}` });
  return (
    <>
      <header className="row" style={{ gap: 12 }}>
        <h1>Explore</h1>
        <Popover
          trigger={(props) => (
            <Button icon={Sigma} {...props}>
              {plural(shown.length, 'metric')} <ChevronDown />
            </Button>
          )}
        >
          <MetricPicker known={known} shown={shown} />
        </Popover>
      </header>
      <ScopeBar scope={{ ...scope, unread }} metrics={shown}>
        <Select
          label="Split"
          value={split}
          options={[{ value: '', label: 'No split' }, ...splits]}
          onChange={(next) => setParams({ split: next })}
        />
      </ScopeBar>
      <div className="explore">
        <div className="stack">
          {missing.map((name) => (
            <MissingPanel key={name} name={name} />
          ))}
          {shown.map((metric) => (
            <div key={metric.name} className="stack" aria-current={shown.length > 1 && metric === ranked}>
              <MetricOverview
                metric={metric}
                scope={scope}
                split={split}
                palette={palette}
                isRanked={metric === ranked}
              />
            </div>
          ))}
        </div>
        <div className="leaderboards">
          {ranked?.dimensions.map(({ name, label, description }) => (
            <RankingPanel
              key={name}
              title={`${ranked.label} by ${label.toLowerCase()}`}
              description={description}
              scope={scope}
              subject={{ metrics: [ranked], by: [name] }}
              limit={mostBars}
              yaml={panelYaml(ranked, { ...scope, filters: filtersOff(scope.filters, name) }, [
                { type: 'bar', by: name, limit: mostBars },
              ])}
            />
          ))}
        </div>
      </div>
    </>
  );
}

function MetricOverview({
  metric,
  scope,
  split,
  palette,
  isRanked,
}: {
  metric: Metric;
  scope: Scope;
  split: string;
  palette: Palette;
  isRanked: boolean;
}) {
  const metrics = useMemo(() => [metric], [metric]);
  const subject = { metrics, by: [] };
  const total = useMetricQuery(requestFor(scope, subject, { compare: comparisonFor(scope, subject) }));
  const isTimed = hasTime(metrics);
  const by = isTimed && hasDimension(metrics, split) ? split : undefined;
  const trend = useTrend(
    { ...scope, isReady: scope.isReady && isTimed },
    { metrics, by: by ? [by] : [] },
    { type: 'line', limit: mostSeries },
  );
  const coloured = usePalette(palette, by && trend.data?.frame.labels[1]?.name === by ? trend.data : undefined);
  const line: Shape = { type: 'line', by, grain: scope.grain, limit: by ? mostSeries : undefined, width: 9 };
  const rank = !isRanked && (
    <Button variant="quiet" onClick={() => setParams({ rank: metric.name })}>
      Break down
    </Button>
  );
  return (
    <MetricCard
      title={metric.label}
      description={metric.description}
      compact
      actions={rank}
      query={total}
      answer={trend.answer ?? total.data}
      ignored={split && !by ? [{ what: 'split', dimension: split, metrics: [metric.name] }] : []}
      yaml={panelYaml(metric, scope, [{ type: 'figure' }, ...(isTimed ? [line] : [])])}
      {...{ scope, subject }}
    >
      {(answer) => (
        <>
          <Total answer={answer} format={metric.format} />
          {isTimed && (
            <div className="stack" style={{ minHeight: 174, marginTop: 6 }}>
              <Answered query={trend}>
                {(plot) => <TrendChart plot={coloured ?? plot} label={`${metric.label} over time`} />}
              </Answered>
            </div>
          )}
        </>
      )}
    </MetricCard>
  );
}

function MetricPicker({ known, shown }: { known: Metric[]; shown: Metric[] }) {
  const [search, setSearch] = useState('');
  const rank = useParams().get('rank');
  const found = known.filter((metric) => matches(`${metric.label} ${metric.name}`, search));
  function toggle(metric: Metric) {
    const next = shown.includes(metric) ? shown.filter((other) => other !== metric) : [...shown, metric];
    setParams({ metrics: next.map(({ name }) => name).join(','), rank: named(rank ?? '', next)?.name });
  }
  return (
    <>
      <div className="stack inset" style={{ width: 280 }}>
        <SearchBox label="Search metrics" value={search} onChange={setSearch} />
      </div>
      <div className="choices" style={{ maxHeight: 420 }}>
        {[...Map.groupBy(found, (metric) => metric.model)].map(([model, metrics]) => (
          <div key={model} role="group" aria-label={model}>
            <p className="eyebrow inset">{labelOf(model)}</p>
            {metrics.map((metric) => (
              <label key={metric.name} className="item" title={metric.description ?? metric.expr}>
                <input
                  type="checkbox"
                  checked={shown.includes(metric)}
                  disabled={shown.length === 1 && shown[0] === metric}
                  onChange={() => toggle(metric)}
                />
                {metric.label}
              </label>
            ))}
          </div>
        ))}
      </div>
    </>
  );
}
