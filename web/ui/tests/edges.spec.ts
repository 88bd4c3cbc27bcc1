import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Locator } from '@playwright/test';
import { plotOfQuery } from '../src/charts/plot.ts';
import { expect } from './fixture.ts';
import { choose, panel, readChart, settled, test, textsOf } from './ledger.ts';
import { serve } from './tarn.ts';

test('a panel of another table keeps its own days, and says what has no date', async ({ shop, ledger, page }) => {
  ledger.write(
    'metrics/dated.yml',
    `table: sales
time: if(channel is not null, day, null)
metrics: {dated: sum(amount), newest: max(day), so_far: {expr: sum(amount), cumulative: all}}`,
  );
  ledger.write(
    'dashboards/mixed.yml',
    `range: 30d
panels:
  - {type: figure, metric: revenue}
  - {type: figure, metric: lines}
  - {type: figure, metric: newest}
  - {type: figure, metric: so_far, all_time: true}
  - {type: line, metric: dated, all_time: true, grain: month}
  - {type: line, metric: counted, all_time: true, grain: quarter}`,
  );
  await shop.open('/dashboards/mixed?release=2', 'reader');
  await expect(panel(page, 'Newest')).toContainText('2024-03-31Was 2024-02-20');
  await expect(panel(page, 'Dated')).toContainText('leaves out the rows that have no date');
  await expect(panel(page, 'So far')).toContainText('leaves out the rows that have no date');
  await expect(async () => {
    expect((await readChart(panel(page, 'Counted'))).map(({ period }) => period)).toEqual([
      'Q2 2023 (in part)',
      'Q3 2023',
      'Q4 2023',
      'Q1 2024',
      'Q2 2024 (in part)',
    ]);
  }).toPass();
  await expect(panel(page, 'Counted')).not.toContainText('no date');

  const lines = await ledger.sql("select count(*) from entries where day between '2024-03-02' and '2024-03-31'");
  await expect(panel(page, 'Lines').locator('.figure')).toHaveText(lines.map(String));
  await choose(panel(page, 'Lines'), 'Explore');
  await expect(page.getByRole('heading', { name: 'Explore' })).toBeVisible();
  await expect(page.getByRole('button', { name: /Mar 2\s–\s31, 2024/ })).toBeVisible();
  await expect(page.locator('.figure')).toHaveText(lines.map(String));
});

test('$from and $to are dates, and rounding never makes some into none or all', async ({ shop, ledger, page }) => {
  const figures = [
    ['select $to - $from + 1', 'integer', '14'],
    ["select count(*) from sales where day >= date_trunc('year', $from) and day < $to + 1", 'integer', '5'],
    ['select count(*) from sales where day::varchar between $from and $to', 'integer', '3'],
    ["select '$to ' || year($to) -- $from", 'number', '$to 2024'],
    ['select 0.9996', 'percent', '99.96%'],
    ['select 0.0004', 'percent', '0.04%'],
    ['select 1', 'percent', '100.0%'],
    ['select -0.004', 'usd', '-$0.004'],
    ['select 0.3::double - 0.1::double - 0.2::double', 'usd', '$0.00'],
  ] as const;
  const panels = [
    ...figures.map(([sql, format]) => ({ type: 'figure', sql, format })),
    { type: 'heatmap', title: 'Rates', format: 'percent', sql: "select 'a', unnest([0, 0.004, 0.504, 0.996, 1]) n, n" },
    { type: 'heatmap', title: 'Cut', metric: 'revenue', by: ['channel', 'month'], limit: 1 },
  ];
  ledger.write('dashboards/edges.yml', JSON.stringify({ range: '2024-03-02..2024-03-15', panels }));
  shop.tarn('check');
  await shop.open('/dashboards/edges?release=2', 'reader');
  await expect(page.locator('.figure')).toHaveText(figures.map(([, , shown]) => shown));
  await expect(panel(page, 'Rates').locator('td')).toHaveText(['0%', '0.4%', '50%', '99.6%', '100%']);
  await expect(panel(page, 'Cut')).toContainText('The last 1 of 2 rows');
  await expect(panel(page, 'Cut')).not.toContainText('columns');
  expect(await textsOf(panel(page, 'Cut').locator('tbody tr'))).toEqual([['web', '$150']]);
});

test('over all time, a query that computes with $from and $to gets real days', async ({ shop, ledger, page }) => {
  const [[days, year, rows] = []] = await ledger.sql(
    'select max(day) - min(day) + 1, count(*) filter (year(day) = 2024), count(*) from sales',
  );
  const computed = [
    ['select $to - $from + 1', days],
    ['select count(*) from sales where year(day) = year($to)', year],
    ["select count(*) from sales where day >= date_trunc('year', $to)", year],
    ['select count(*) from sales where day between $from and $to - 1000', 0],
  ] as const;
  // These days lie beyond those of the dashboard's metric.
  const bounded = [
    'day + 1000 between $from and $to',
    "day - 1000 >= date_trunc('year', $from) and day + 1000 < $to::date + 1",
    '$from <= day - 1000 and $to >= day + 1000',
  ].map((condition) => [`select count(*) from sales where ${condition}`, rows] as const);
  const figures = [...computed, ...bounded];
  const panels = figures.map(([sql], i) => ({ type: 'figure', title: `Q${i}`, sql }));
  ledger.write('dashboards/dated.yml', JSON.stringify({ panels: [...panels, { type: 'line', metric: 'revenue' }] }));
  ledger.write('dashboards/undated.yml', JSON.stringify({ panels }));
  shop.tarn('check');
  await shop.open('/dashboards/dated?release=2', 'reader');
  await expect(page.locator('.figure')).toHaveText(figures.map(([, value]) => String(value)));
  await expect(page.getByText(/^For .*2024$/)).toHaveCount(computed.length);
  await shop.open('/dashboards/undated?release=2', 'reader');
  await expect(page.getByText('This panel needs a range')).toHaveCount(computed.length);
  await expect(page.locator('.figure')).toHaveText(bounded.map(() => String(rows)));
});

test('a chart counts the values that have no height', async ({ shop, ledger, page }) => {
  ledger.write('metrics/odd.yml', 'table: sales\ntime: day\nmetrics: {odd: avg(amount::double / 0)}');
  const [[months] = []] = await ledger.sql("select count(distinct date_trunc('month', day)) from sales");
  const quotients = 'select unnest([1, 2, 3, 4, 5]) x, unnest([1 / 0, 0 / 0, -1 / 0, 1 / 2, null]) y';
  const panels = [
    { type: 'line', metric: 'odd', grain: 'month' },
    { type: 'bar', title: 'Quotients', sql: quotients },
    { type: 'line', title: 'Finite', sql: 'select unnest([1, 2, 4]) x, unnest([1, null, 2]) y' },
  ];
  ledger.write('dashboards/odd.yml', JSON.stringify({ panels }));
  await shop.open('/dashboards/odd?release=2', 'reader');
  await expect(panel(page, 'Odd')).toContainText(`Not drawn: ${String(months)} values of Infinity or NaN`);
  await expect(panel(page, 'Quotients')).toContainText('Not drawn: 3 values of Infinity or NaN');
  await expect(panel(page, 'Finite').getByRole('img')).toBeVisible();
  await expect(panel(page, 'Finite')).not.toContainText('Not drawn');

  await shop.open('/sql', 'reader');
  await shop.query(quotients);
  await page.getByText('Chart', { exact: true }).click();
  await expect(page.getByText('Not drawn: 3 values of Infinity or NaN')).toBeVisible();
});

test('bars that show no filtered value say that they ignore the filter', async ({ shop, ledger, page }) => {
  const panels = [
    { type: 'bar', title: 'Top', metric: 'revenue', by: 'channel', limit: 1 },
    { type: 'bar', title: 'All', metric: 'revenue', by: 'channel' },
  ];
  ledger.write('dashboards/bars.yml', JSON.stringify({ panels }));
  await shop.open('/dashboards/bars?release=2', 'reader');
  await expect(panel(page, 'Top')).toContainText('The 1 largest');
  await expect(panel(page, 'Top')).not.toContainText('Ignores');
  await panel(page, 'All')
    .getByRole('button', { name: /^store/ })
    .click();
  await expect(panel(page, 'Top')).toContainText('Ignores the filter on channel');
  await expect(panel(page, 'All')).not.toContainText('Ignores');
});

test('a panel says where its comparison or its periods are not whole', async ({ shop, ledger, page }) => {
  ledger.write('metrics/timed.yml', 'table: entries\ntime: day\nmetrics:\n  latest: max(day + interval 90 minute)\n');
  ledger.write('metrics/now.yml', 'table: ops_runs\ntime: started_at\nmetrics:\n  run_count: count(*)\n');
  const panels = [
    { type: 'figure', title: 'Total', metric: 'takings' },
    { type: 'line', title: 'Weeks', metric: 'takings', grain: 'week' },
    { type: 'table', title: 'Quarters', metric: 'counted', grain: 'quarter', all_time: true },
    { type: 'table', title: 'Today', metric: 'run_count', grain: 'day', all_time: true },
    { type: 'figure', title: 'Latest', metric: 'latest' },
    { type: 'line', title: 'Latest by month', metric: 'latest', grain: 'month' },
  ];
  ledger.write(
    'dashboards/parts.yml',
    JSON.stringify({ range: '2024-01-01..2024-12-31', compare: 'previous_year', panels }),
  );
  await shop.open('/dashboards/parts?release=2');
  const [[first, last] = []] = await ledger.sql(
    "select strftime(min(day), '%b %-d, %Y'), strftime(max(day), '%b %-d, %Y') from entries",
  );
  await expect(panel(page, 'Total')).toContainText(`The earlier period has no data before ${String(first)}`);
  await expect(panel(page, 'Total')).not.toContainText('52 weeks');
  await expect(panel(page, 'Weeks')).toContainText('Weeks are compared with 52 weeks before');
  await expect(panel(page, 'Quarters').locator('.period')).toHaveText([
    'Q2 2024 (in part)',
    'Q1 2024',
    'Q4 2023',
    'Q3 2023',
    'Q2 2023 (in part)',
  ]);
  await expect(panel(page, 'Today').locator('.period').first()).toContainText('(in part)');
  await expect(panel(page, 'Latest').locator('.figure')).toHaveText(`${String(last)}, 01:30:00`);
  await expect(panel(page, 'Latest by month').getByRole('cell', { name: `${String(last)}, 01:30:00` })).toBeVisible();

  await page.goto(`${shop.base}/dashboards/parts?release=2&range=2024-06-01..2024-06-20&compare=previous_period`);
  await expect(panel(page, 'Weeks').locator('canvas')).toBeVisible();
  await settled(page);
  await expect(page.getByText(/52 weeks|no data before/)).toHaveCount(0);
});

test('an area stacks only sums and counts of one format that add up', async ({ shop, ledger, page }) => {
  const subjects = [
    { metrics: ['takings', 'gross'], stacks: true },
    { metrics: ['lines'], by: 'method', stacks: true },
    { metrics: ['takings'], by: 'region', stacks: true }, // 8 of 15
    { metrics: ['payers'], by: 'payer', stacks: true },
    { metrics: ['payers'], by: 'method', stacks: false }, // some pay in both ways
    { metrics: ['takings', 'lines'], stacks: false },
    { metrics: ['average'], by: 'method', stacks: false },
    { metrics: ['fee_per_line'], by: 'method', stacks: false },
  ];
  const panels = subjects.flatMap(({ metrics, by }) => ['area', 'line'].map((type) => ({ type, metrics, by })));
  ledger.write('dashboards/areas.yml', JSON.stringify({ grain: 'month', panels }));
  await shop.open('/dashboards/areas?release=2', 'reader');
  await expect(page.locator('canvas')).toHaveCount(panels.length);
  await settled(page);
  await expect(async () => {
    const pictures = await page
      .locator('canvas')
      .evaluateAll((all: HTMLCanvasElement[]) => all.map((one) => one.toDataURL()));
    expect(subjects.map((_, i) => pictures[2 * i] !== pictures[2 * i + 1])).toEqual(
      subjects.map(({ stacks }) => stacks),
    );
  }).toPass();
  await expect(page.getByText('Not stacked, since the parts do not add up')).toHaveCount(1);
});

test('no line of a query runs through minutes, hours, days or years without rows', async ({ shop, ledger, page }) => {
  const sql = (unit: string) =>
    `select timestamp '2024-03-01' + i * interval 1 ${unit} as sold, 5 as n from unnest([0, 1, 4, 5]) t(i)`;
  const valuesIn = async (card: Locator) => (await readChart(card)).map(({ series }) => series[0]?.[1]);
  const gapped = ['5', '5', '–', '5', '5'];
  const years = 'select 2020 + i as year, 5 as n from unnest([0, 1, 4, 5]) t(i)';
  const panels = [sql('minute'), sql('hour'), years].map((text, i) => ({
    type: 'line',
    title: `Line ${i}`,
    sql: text,
  }));
  ledger.write('dashboards/hours.yml', JSON.stringify({ panels }));
  await shop.open('/dashboards/hours');
  for (const { title } of panels) await expect.poll(() => valuesIn(panel(page, title))).toEqual(gapped);
  await page.goto(`${shop.base}/sql?view=chart`);
  await shop.query(sql('day'));
  await expect.poll(() => valuesIn(page.locator('.result-chart'))).toEqual(gapped);
});

test('a figure keeps each sign beside its amount in a narrow panel', async ({ shop, ledger, page }) => {
  ledger.write('dashboards/signs.yml', 'range: 1m\npanels: [{type: figure, metric: refunds, format: gbp}]');
  await shop.open('/dashboards/signs?release=2', 'reader');
  const comparison = panel(page, 'Refunds').getByText(/from -£/);
  await comparison.evaluate((line) => (line.style.width = '0'));
  const lines = await comparison.evaluate((line) => {
    const amount = new Range();
    amount.selectNodeContents(line.lastChild ?? line);
    return new Set([...amount.getClientRects()].map(({ top }) => top)).size;
  });
  expect(lines).toBe(1);
});

test('a dimension made from the time reads as a calendar, and is compared only if it recurs', async ({
  shop,
  ledger,
  page,
}) => {
  ledger.write(
    'metrics/calendar.yml',
    `table: entries
time: day
dimensions: {sale_month: "date_trunc('month', day)", year: year(day), weekday: dayname(day), month_name: monthname(day)}
metrics: {sold: count(*)}`,
  );
  const panels = [
    { type: 'bar', title: 'Months', metric: 'sold', by: 'sale_month' },
    { type: 'line', title: 'Split', metric: 'sold', by: 'sale_month' },
    { type: 'table', title: 'Years', metric: 'sold', by: 'year' },
    { type: 'bar', title: 'Weekdays', metric: 'sold', by: 'weekday' },
    { type: 'heatmap', title: 'Grid', metric: 'sold', by: ['weekday', 'month_name'] },
  ];
  ledger.write('dashboards/calendar.yml', JSON.stringify({ range: '2024-01-01..2024-04-30', panels }));
  await shop.open('/dashboards/calendar?release=2', 'reader');
  const rowsOf = (columns: string, order: string) =>
    ledger.sql(
      `select ${columns} from entries where day between '2024-01-01' and '2024-04-30' group by 1 order by ${order}`,
    );
  const months = await rowsOf("strftime(day, '%b %Y'), count(*)", '2 desc, min(day)');
  await expect(panel(page, 'Months').locator('.bars button')).toHaveText(months.map((row) => row.join('')));
  await expect(panel(page, 'Months')).toContainText('Not compared, since the sale month changes with the period');
  await expect(panel(page, 'Split')).toContainText('Not compared');
  await expect(panel(page, 'Split')).not.toContainText('2023');
  await expect(panel(page, 'Years').locator('td')).toHaveText(
    (await rowsOf('year(day), count(*)', '1')).flat().map(String),
  );
  await expect(panel(page, 'Weekdays').locator('.change').first()).toContainText('%');
  await expect(panel(page, 'Grid').getByRole('columnheader')).toHaveText(['Weekday', 'January', 'March', 'April']);
  await expect(panel(page, 'Grid').getByRole('rowheader')).toHaveText(
    (await rowsOf('dayname(day)', 'min(isodow(day))')).map(String),
  );
});

test('a table by period and dimension has its largest first, and zeros for sums of no rows', async ({
  shop,
  ledger,
  page,
}) => {
  const table = { type: 'table', title: 'Regions', metric: 'takings', by: 'region', grain: 'month', limit: 1000 };
  ledger.write('dashboards/regions.yml', JSON.stringify({ range: '2024-04-01..2024-04-30', panels: [table] }));
  await shop.open('/dashboards/regions?release=2', 'reader');
  const rows = await ledger.sql(`select region, coalesce(sum(amount) filter (day >= '2024-04-01'), 0)::double as takings
    from entries where day between '2024-03-01' and '2024-04-30' group by 1 order by abs(takings) desc, region`);
  expect(rows.at(-1)?.[1]).toBe(0);
  await expect(panel(page, 'Regions').locator('td:nth-child(2)')).toHaveText(
    rows.map(([region]) => String(region ?? 'NULL')),
  );
  await expect(panel(page, 'Regions').locator('td.numeric').last()).toContainText('$0.00');
  await expect(panel(page, 'Regions').locator('td.numeric.null')).toHaveCount(0);
});

test('a comparison says where the data ends, and a small amount beside a large is not none', async ({
  shop,
  ledger,
  page,
}) => {
  ledger.write(
    'metrics/monthly.yml',
    `table: entries
time: date_trunc('month', current_date - to_months(payer::int % 2))
metrics: {monthly: count(*)}`,
  );
  const amounts = { type: 'bar', format: 'usd', sql: "values ('a', 20000.4), ('b', -0.17), ('c', 0)" };
  const panels = [...['monthly', 'takings'].map((metric) => ({ type: 'figure', metric })), amounts];
  ledger.write('dashboards/ends.yml', JSON.stringify({ range: '1m', panels }));
  await shop.open('/dashboards/ends?release=2', 'reader');
  const [[last, month] = []] = await ledger.sql(
    "select strftime(max(day), '%b %-d, %Y'), strftime(current_date, '%b %Y') from entries",
  );
  await expect(panel(page, 'Takings')).toContainText(`There is no data after ${String(last)}`);
  await expect(panel(page, 'Monthly')).toContainText(`${String(month)} is not over`);
  await expect(page.locator('.bars .numeric')).toHaveText(['$20,000', '-$0.17', '$0']);
});

test('a panel of several tables says which of them lacks days', async ({ shop, ledger, page }) => {
  ledger.write(
    'metrics/settlements.yml',
    `table: entries
time: if(day between '2023-11-15' and '2024-01-20', day, null)
metrics: {settled: count(*), settled_share: settled / lines, so_far: {expr: settled, cumulative: all}}`,
  );
  ledger.write(
    'dashboards/lagging.yml',
    `range: 2023-12-01..2024-01-31
panels:
  - {type: funnel, title: Steps, metrics: [lines, settled]}
  - {type: figure, title: Share, metric: settled_share}
  - {type: funnel, title: Totals, metrics: [running, so_far], all_time: true}
  - {type: figure, title: Alone, metric: lines}
  - {type: line, title: Both, metrics: [lines, settled], all_time: true, grain: quarter}`,
  );
  await shop.open('/dashboards/lagging?release=2', 'reader');
  const [[first, last] = []] =
    await ledger.sql(`select strftime(min(day), '%b %-d, %Y'), strftime(max(day), '%b %-d, %Y')
    from entries where day between '2023-11-15' and '2024-01-20'`);
  for (const title of ['Steps', 'Share']) {
    await expect(panel(page, title)).toContainText(`no data before ${String(first)} in Settlements`);
    await expect(panel(page, title)).toContainText(`no data after ${String(last)} in Settlements`);
  }
  await expect(panel(page, 'Totals')).toContainText('So far leaves out the rows that have no date');
  await expect(panel(page, 'Alone')).not.toContainText('no data');
  await expect(async () => {
    expect((await readChart(panel(page, 'Both'))).map(({ period }) => period)).toEqual([
      'Q2 2023 (in part)',
      'Q3 2023',
      'Q4 2023 (in part)',
      'Q1 2024 (in part)',
      'Q2 2024 (in part)',
    ]);
  }).toPass();
});

test('a balance says which days its table lacks, and takes each year at its own moment', async ({
  shop,
  ledger,
  page,
}) => {
  ledger.write(
    'metrics/levels.yml',
    `table: stock
time: day
dimensions: {shelf: shelf, year: year(day), model_year: 2020 + length(shelf)}
metrics:
  closing: {expr: sum(units), over_time: last}
  opening: {expr: sum(units), over_time: first}
  kept: {expr: sum(units), over_time: last, per: [shelf]}
  growth: closing - opening
  seen: sum(units)`,
  );
  ledger.write(
    'dashboards/levels.yml',
    `range: 2024-01-01..2024-12-31
panels:
  - {type: figure, metric: closing}
  - {type: figure, metric: opening}
  - {type: figure, metric: kept}
  - {type: bar, title: Years, metric: closing, by: year, all_time: true}
  - {type: figure, title: One year, metric: growth, where: {year: [2023]}, all_time: true}
  - {type: bar, title: Models, metric: closing, by: model_year}
  - {type: bar, title: Shelves, metric: closing, by: shelf}
  - {type: bar, title: Flow, metric: seen, by: year}`,
  );
  await shop.open('/dashboards/levels?release=2', 'reader');
  const [[first, last] = []] = await ledger.sql(
    "select strftime(min(day), '%b %-d, %Y'), strftime(max(day), '%b %-d, %Y') from stock",
  );
  for (const title of ['Closing', 'Opening', 'Kept']) {
    await expect(panel(page, title)).toContainText(`The earlier period has no data before ${String(first)}`);
    await expect(panel(page, title)).toContainText(`There is no data after ${String(last)}`);
  }
  await settled(page);
  const years = await ledger.sql(`select year(day)::varchar, sum(units)::varchar from stock
    where day in (select max(day) from stock group by year(day)) group by 1 order by abs(sum(units)) desc`);
  expect(years).toHaveLength(2);
  expect(await textsOf(panel(page, 'Years').locator('.bars > *'))).toEqual(years);
  const [[growth] = []] = await ledger.sql(
    "select sum(units) filter (day = '2023-12-22') - sum(units) filter (day = '2023-06-05') from stock",
  );
  await expect(panel(page, 'One year').getByText(String(growth), { exact: true })).toBeVisible();
  await expect(panel(page, 'Models')).toContainText(/Closing takes its balance .* not from each model year/);
  await expect(page.getByText('takes its balance')).toHaveCount(1);
});

test('a chart of SQL says when rows share a place on its axis', async ({ shop, ledger, page }) => {
  const rows = "from (values (date '2024-03-01', 'a', 5), ('2024-03-01', 'b', 7)) t(day, kind, n)";
  ledger.write(
    'dashboards/twice.yml',
    `panels:
  - {type: bar, title: Twice, sql: "select day, n ${rows}"}
  - {type: bar, title: Split, sql: "select day, kind, n ${rows}"}`,
  );
  await shop.open('/dashboards/twice', 'reader');
  await expect(panel(page, 'Twice')).toContainText('Rows with the same day are not added up');
  await expect(panel(page, 'Split').locator('canvas')).toBeVisible();
  await expect(panel(page, 'Split')).not.toContainText('not added up');
});

/** Plots rows of an X, a series and a number. */
function plotRows(type: 'bar' | 'line', xType: string, rows: unknown[][]) {
  const field = (index: number, type: string) => ({ index, name: `c${index}`, label: `C${index}`, type });
  return plotOfQuery({ labels: [field(0, xType), field(1, 'VARCHAR')], measures: [field(2, 'BIGINT')], rows }, type);
}

test('bars that share an X each have a place', () => {
  const rows = [
    ['2024-03-01', 'a', 5],
    ['2024-03-01', 'a', 7],
    ['2024-03-02', 'a', 1],
  ];
  const { points, series } = plotRows('bar', 'DATE', rows);
  expect(points.map(({ x, label }) => [x, label])).toEqual([
    [0, '2024-03-01'],
    [1, '2024-03-01'],
    [2, '2024-03-02'],
  ]);
  expect(series[0]?.values).toEqual([5, 7, 1]);
  expect(plotRows('bar', 'DATE', rows.slice(1)).axis).toBe('time');
});

test('hours are an hour apart on an axis, however the clocks change', () => {
  for (const [day, hours] of Object.entries({
    '2019-11-03': ['00:00:00-04:00', '01:00:00-04:00', '01:00:00-05:00', '02:00:00-05:00'],
    '2019-03-10': ['00:00:00-05:00', '01:00:00-05:00', '03:00:00-04:00', '04:00:00-04:00'],
  })) {
    const rows = hours.map((hour, i) => [`${day}T${hour}`, 'a', i]);
    const { points, series } = plotRows('line', 'TIMESTAMP WITH TIME ZONE', rows.toReversed());
    expect(points.map(({ x }) => (x - (points[0]?.x ?? 0)) / 3_600_000)).toEqual([0, 1, 2, 3]);
    expect(series[0]?.values).toEqual([0, 1, 2, 3]);
  }
});

test('a line over text that names periods runs in the order of time', () => {
  const orderOf = (late: string[], whole: string[], type: 'bar' | 'line' = 'line') =>
    plotRows(type, 'VARCHAR', [...late.map((x) => [x, 'a', 1]), ...whole.map((x) => [x, 'b', 1])]).points.map(
      ({ label }) => label,
    );
  for (const periods of [
    ['2000-11', '2004-08', '2010-01'],
    ['2004-9', '2004-10', '2005-1'],
    ['2004-08-30', '2004-08-31', '2004-09-01'],
    ['Nov 2000', 'Aug 2004', 'Jan 2010'],
    ['Q4 2003', 'Q1 2004', 'Q2 2004'],
    ['2003-W52', '2004-W01', '2004-W02'],
    ['Jan', 'Feb', 'Mar'],
  ]) {
    expect(orderOf(periods.slice(1), periods)).toEqual(periods);
  }
  expect(orderOf([], ['Jul', 'Dec', 'Jan'])).toEqual(['Jul', 'Dec', 'Jan']);
  expect(orderOf([], ['tea', 'cups'])).toEqual(['tea', 'cups']);
  expect(orderOf([], ['2010-01', '2004-08'], 'bar')).toEqual(['2010-01', '2004-08']);
});

test('a funnel keeps to its limit, and draws no label as its values', async ({ shop, ledger, page }) => {
  ledger.write(
    'dashboards/steps.yml',
    `panels:
  - {type: funnel, title: Cut, metrics: [lines, payers, fees], limit: 2}
  - {type: funnel, title: Steps, sql: "from (values ('Seen', 1, 90), ('Paid', 2, 45)) t(name, step, n)"}
  - {type: heatmap, title: Heat, sql: "from (values ('a', 'x', 1, 30), ('a', 'x', 2, 40), ('b', 'x', 1, 50)) t(a, b, seats, n)"}
  - {type: heatmap, title: Hours, sql: "from (values ('a', 'x', 9, 30), ('b', 'x', 17, 50)) t(a, b, hour, n)"}`,
  );
  await shop.open('/dashboards/steps', 'reader');
  await expect(panel(page, 'Cut').locator('li .grow')).toHaveText(['Lines', 'Payers']);
  await expect(panel(page, 'Cut')).toContainText('The first 2 of 3');
  await expect(panel(page, 'Steps').locator('li b')).toHaveText(['90', '45']);
  await expect(panel(page, 'Heat').locator('td')).toHaveText(['40', '50']);
  await expect(panel(page, 'Hours').locator('td')).toHaveText(['30', '50']);
});

test('a clicked day is named as in its table and not compared, and a list cannot be clicked', async ({
  shop,
  ledger,
  page,
}) => {
  ledger.write(
    'metrics/counts.yml',
    "{table: stock, time: day, dimensions: {taken: day::timestamptz, tags: '[shelf]'}, metrics: {counts: count(*)}}",
  );
  ledger.write(
    'dashboards/counts.yml',
    `range: 2024-01-01..2024-03-31
panels:
  - {type: figure, metric: counts}
  - {type: table, title: Days, metric: counts, by: taken}
  - {type: bar, title: Tags, metric: counts, by: tags}
  - {type: table, title: Listed, metric: counts, by: tags}`,
  );
  await shop.open('/dashboards/counts', 'reader');
  await expect(panel(page, 'Counts')).toContainText('from');
  await panel(page, 'Days').getByRole('button', { name: 'Jan 11, 2024' }).click();
  await expect(page.getByRole('button', { name: 'Taken is Jan 11, 2024' })).toBeVisible();
  await expect(panel(page, 'Counts')).toContainText('Not compared, since a filter chooses the taken');
  await expect(panel(page, 'Counts')).not.toContainText('from');
  for (const title of ['Tags', 'Listed']) {
    await expect(panel(page, title)).toContainText('["top"]');
    await expect(panel(page, title).getByRole('button', { name: 'top' })).toHaveCount(0);
  }
});

test('a value of a split has one colour in all the charts of Explore', async ({ shop, ledger, page }) => {
  ledger.write(
    'metrics/sizes.yml',
    '{table: stock, time: day, dimensions: {shelf: shelf}, metrics: {long: sum(length(shelf)), short: sum(9 - length(shelf))}}',
  );
  await shop.open('/explore?metrics=long,short&split=shelf&range=all', 'reader');
  const legend = (title: string) => panel(page, title).locator('.legend li');
  await expect(legend('Long')).toHaveText(['bottom', 'top']);
  await expect(legend('Short')).toHaveText(['top', 'bottom']);
  const colours = (title: string) =>
    legend(title)
      .locator('.swatch')
      .evaluateAll((all) => all.map((one) => one.style.background));
  expect(new Set(await colours('Long')).size).toBe(2);
  expect(await colours('Short')).toEqual((await colours('Long')).toReversed());
});

test('a panel keeps the first hour of a day that has two midnights', async ({ shop, page }) => {
  writeFileSync(join(shop.dir, 'tarn.yml'), 'name: shop\ntimezone: Atlantic/Azores');
  writeFileSync(
    join(shop.dir, 'dashboards/hours.yml'),
    `range: 2024-10-27..2024-10-27
panels:
  - type: figure
    title: Hours
    sql: |
      select count(*) from range(timestamptz '2024-10-20', timestamptz '2024-11-01', interval 1 hour) r(ts)
      where ts >= $from and ts < $to + 1`,
  );
  shop.tarn('run');
  const server = await serve(shop.dir); // only a new server takes the zone
  const azores = await page.context().newPage();
  try {
    await azores.goto(`${server.base}/dashboards/hours#token=${shop.tarn('token', '--role', 'reader')}`);
    await expect(panel(azores, 'Hours').getByText('25', { exact: true })).toBeVisible();
    await azores.goto(`${server.base}/dashboards/hours?range=all`);
    await expect(panel(azores, 'Hours').getByText('289', { exact: true })).toBeVisible();
  } finally {
    await azores.close();
    await server.stop();
  }
});

test('periods of any name are not compared, and choose the day of a running total', async ({ shop, ledger, page }) => {
  ledger.write(
    'models/gold/visits.sql',
    `select d::date as day, year(d) as filed_year from range(date '2023-01-01', date '2024-04-01', interval 1 day) r(d)`,
  );
  ledger.write(
    'metrics/visits.yml',
    `table: visits
time: day
dimensions: {ym: "strftime(day, '%Y-%m')", mon: month(day), filed_year: filed_year}
metrics: {visits: count(*), visits_ytd: {expr: visits, cumulative: year}}`,
  );
  shop.tarn('run');
  ledger.write(
    'dashboards/visits.yml',
    `range: 2024-01-01..2024-03-31
compare: previous_year
panels:
  - {type: table, title: Months, metrics: [visits_ytd, visits], by: ym}
  - {type: figure, title: Dated, metric: visits, where: {ym: [2024-02]}}
  - {type: figure, title: Recurring, metric: visits_ytd, where: {mon: [2]}}
  - {type: bar, title: Stored, metric: visits_ytd, by: filed_year}`,
  );
  await shop.open('/dashboards/visits', 'reader');
  await expect(panel(page, 'Months').locator('tbody tr')).toHaveText(['2024-039131', '2024-026029', '2024-013131']);
  await expect(panel(page, 'Dated')).toContainText('29Not compared, since a filter chooses the ym');
  await expect(panel(page, 'Recurring')).toContainText('60+1.7% +1 from 59');
  await expect(panel(page, 'Stored')).toContainText('counts only the rows of each filed year');
});

test('funnels of SQL find their steps, and heat maps keep months in order', async ({ shop, ledger, page }) => {
  const funnels = {
    Wide: 'select 90 as "Seen", 45 as "Paid"',
    Numbered: "from (values (1, 'Seen', 90), (2, 'Paid', 45)) v(step, stage, n)",
    Zeroth: "from (values ('Seen', 0, 90), ('Paid', 1, 45)) v(stage, step, n)",
  };
  const panels = [
    ...Object.entries(funnels).map(([title, sql]) => ({ type: 'funnel', title, sql })),
    {
      type: 'heatmap',
      title: 'Heat',
      sql: "select unnest(['Apr 2024', 'Dec 2023', 'Jan 2024']) as m, 'a' as k, 5 as n",
    },
  ];
  ledger.write('dashboards/steps.yml', JSON.stringify({ panels }));
  await shop.open('/dashboards/steps', 'reader');
  for (const title of Object.keys(funnels))
    await expect(panel(page, title).locator('li')).toHaveText(['Seen90', 'Paid50.0% of the step before45']);
  await expect(panel(page, 'Heat').getByRole('rowheader')).toHaveText(['Dec 2023', 'Jan 2024', 'Apr 2024']);
});
