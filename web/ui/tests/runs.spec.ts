import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from '@playwright/test';
import { expect, test } from './fixture.ts';
import { serve, start } from './tarn.ts';

const phone = { width: 390, height: 800 };

const headingOf = (page: Page) => page.getByRole('heading', { level: 1 });

function addEndlessModel(dir: string) {
  writeFileSync(join(dir, 'models/gold/slow.sql'), 'select sum(range) as n from range(1e15::bigint)');
}

test('follow and stop a backfill that was started in a terminal', async ({ shop, page }) => {
  await page.setViewportSize(phone);
  await shop.open('/pipeline');
  const progress = page.getByRole('region', { name: 'Backfill' });
  const backfill = start(shop.dir, 'backfill', '--from', '2015-01-01', '--to', '2024-12-31');
  const exited = once(backfill, 'exit');
  try {
    await expect(headingOf(page)).toHaveText(/^Backfilling 20.* of 3653$/);
    await expect(progress).toContainText('The last was');
    await page.getByRole('button', { name: 'Stop the run' }).click();
    await expect(headingOf(page)).toHaveText(/^Stopped by .*2015-01-01 to 2024-12-31; done up to/);
    expect(await exited).toEqual([1, null]);
  } finally {
    backfill.kill('SIGKILL');
  }
  await shop.expectAccessible();
  await expect(page.locator('.banner')).toHaveCount(0);
  const next = shop.tarn('sql', '--format', 'csv', 'select max(backfill_done)::date + 1 from ops_runs').slice(-10);
  await progress.getByRole('button', { name: 'Backfill the rest…' }).click();
  await expect(page.getByLabel('From', { exact: true })).toHaveValue(next);
  await expect(page.getByLabel('To', { exact: true })).toHaveValue('2024-12-31');
});

test('what a backfill changed covers all its days, also beyond the list of releases', async ({ shop, page }) => {
  const days = 205; // the list has 200
  writeFileSync(join(shop.dir, 'pull.sh'), `printf '{"day": "%.10s"}' "$TARN_FROM"`);
  writeFileSync(
    join(shop.dir, 'sources/visits.yml'),
    'command: {run: [sh, pull.sh], watermark: {field: day, start: 2025-01-01}}\ncolumns: {day: date}',
  );
  writeFileSync(join(shop.dir, 'models/gold/visits.sql'), 'select day from silver_visits');
  shop.tarn('run');
  const last = new Date(Date.UTC(2024, 0, days)).toISOString().slice(0, 10);
  shop.tarn('backfill', '--from', '2024-01-01', '--to', last);
  await shop.open('/pipeline');
  await page.getByRole('link', { name: 'what it changed' }).click();
  await expect(page.getByRole('region', { name: 'visits' })).toContainText(`${days} added`);
  await expect(page.getByLabel('Compare with')).toHaveValue('2');
});

test('a run that is killed in a terminal is shown as failed', async ({ shop, page }) => {
  await shop.open('/pipeline');
  addEndlessModel(shop.dir);
  const run = start(shop.dir, 'run');
  try {
    await expect(headingOf(page)).toHaveText('Running');
  } finally {
    run.kill('SIGKILL');
  }
  await expect(headingOf(page)).toHaveText('It ended without a record');
  await expect(page.getByRole('complementary', { name: 'Gold may be behind its sources' })).toBeVisible();
  await expect(page.getByRole('button', { name: 'Run now' })).toBeVisible();
});

test('data health counts the rows that a killed run took', async ({ shop, page }) => {
  shop.land('9,2024-04-01,web,42.00', '10,2024-04-01,web,ten', '11,2024-04-01,web,1.00');
  addEndlessModel(shop.dir);
  const run = start(shop.dir, 'run');
  const exited = once(run, 'exit');
  try {
    await expect.poll(() => shop.tarn('sql', 'from quarantine_orders')).toContain('orders2.csv');
    await expect.poll(() => shop.tarn('sql', 'from silver_orders')).toContain('42.00');
  } finally {
    run.kill('SIGKILL');
  }
  await exited;
  rmSync(join(shop.dir, 'models/gold/slow.sql'));
  shop.tarn('run');
  await shop.open('/dashboards/data_health');
  await expect(page.getByRole('region', { name: 'Rows read' }).locator('.figure')).toHaveText('11');
  const sources = page.getByRole('region', { name: 'Freshness of sources' });
  await sources.scrollIntoViewIfNeeded();
  // Hours ago, deliveries, rows read, rejected and unchecked.
  await expect(sources.locator('td.numeric')).toHaveText(['0', '2', '11', '2', '0']);

  writeFileSync(join(shop.dir, 'landing/orders3.csv'), 'order_id,day,channel,amount\n12,2024-04-02,web,ten\n');
  shop.tarn('run', '--select', 'bronze_orders');
  await expect(sources.locator('td.numeric')).toHaveText(['0', '3', '12', '2', '1']);
});

test('an open page learns that its run died with the server', async ({ shop, browser }) => {
  addEndlessModel(shop.dir);
  const page = await browser.newPage(); // the shop's own may meet no error
  let server = await serve(shop.dir);
  try {
    await page.goto(`${server.base}/pipeline#token=${shop.tarn('token', '--role', 'operator')}`);
    await page.getByRole('button', { name: 'Run now' }).click();
    await expect(headingOf(page)).toHaveText('Running');
    await server.stop('SIGKILL');
    server = await serve(shop.dir, new URL(server.base).host);
    await expect(headingOf(page)).toHaveText('It ended without a record');
    await expect(page.getByRole('button', { name: 'Run now' })).toBeVisible();
  } finally {
    await server.stop('SIGKILL');
    await page.close();
  }
});

test('a long list of runs scrolls, and keeps the height of each', async ({ shop, page }) => {
  await page.setViewportSize({ width: 1280, height: 500 });
  await shop.open('/pipeline');
  const runs = page.getByRole('navigation', { name: 'Runs' }).getByRole('link');
  const [alone, oldest] = [await runs.boundingBox(), await runs.getAttribute('href')];
  for (let i = 0; i < 15; i++) shop.tarn('run');
  await page.goto(`${shop.base}${oldest}`);
  await expect(runs).toHaveCount(16);
  await expect(runs.last()).toBeInViewport();
  expect((await runs.last().boundingBox())?.height).toBe(alone?.height);
});

test('Pipeline, Releases and Lineage fit a phone', async ({ shop, page }) => {
  shop.land('9,2024-04-01,web,42.00');
  shop.tarn('run');
  await page.setViewportSize(phone);
  await shop.open('/pipeline');
  const pages = [
    ['/pipeline', 'Published release 2', page.getByRole('button', { name: 'Run now' })],
    ['/releases', 'Release 2', page.getByRole('link', { name: 'Query it' })],
    ['/lineage?column=sales.amount', 'sales.amount', page.getByRole('button', { name: 'Zoom in' })],
  ] as const;
  for (const [path, title, control] of pages) {
    await page.goto(`${shop.base}${path}`);
    await expect(headingOf(page)).toHaveText(title);
    for (const part of [headingOf(page), control, page.locator('.sidebar [aria-current=true]')]) {
      await expect(part).toBeInViewport({ ratio: 0.95 });
    }
    const sideways = await page
      .locator('html, main, .page')
      .evaluateAll((boxes) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length);
    expect(sideways).toBe(0);
  }
});

test('a task that failed is not called unchanged', async ({ shop, page }) => {
  writeFileSync(join(shop.dir, 'models/gold/broken.sql'), 'select channel::int as n from silver_orders');
  expect(() => shop.tarn('run')).toThrow();
  await shop.open('/pipeline');
  const badgeOf = (task: string) =>
    page.getByRole('region', { name: 'Tasks' }).getByRole('row', { name: task }).locator('.badge');
  await expect(badgeOf('broken')).toHaveText('failed');
  await expect(badgeOf('bronze_orders').first()).toHaveText('unchanged');
  await shop.open('/dashboards/data_health');
  await expect(page.getByRole('region', { name: 'Slowest tasks' })).toContainText('broken');
});
