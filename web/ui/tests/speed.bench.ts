import { writeFileSync } from 'node:fs';
import { expect, type Page, test } from '@playwright/test';
import { serve, tarn } from './tarn.ts';

// bench/workbench.go makes the project, and reports what this writes.
const { TARN_PROJECT: project = '', TARN_FIGURES: figuresFile = '' } = process.env;

/** Clicks a link, and times in the page how long it is until nothing is loading, and what `shows` selects is painted. */
function timeDrawing(page: Page, name: string, shows: string): Promise<number> {
  return page.getByRole('link', { name, exact: true }).evaluate(async (link: HTMLElement, selector) => {
    const [start, before] = [performance.now(), document.querySelector('h1')];
    link.click();
    const isDrawn = () =>
      !before?.isConnected &&
      document.querySelector(selector) &&
      !document.querySelector('.skeleton, [aria-busy=true]');
    while (!isDrawn()) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
  }, shows);
}

/** The time from each frame to the next, in rising order, while the grid scrolls so many pixels a frame. */
function timeFrames(page: Page, step: number): Promise<number[]> {
  return page.getByRole('grid').evaluate(async (grid, pixels) => {
    const gaps = [];
    let last = await new Promise(requestAnimationFrame);
    while (gaps.length < 240) {
      grid.scrollTop += pixels;
      const now = await new Promise(requestAnimationFrame);
      gaps.push(now - last);
      last = now;
    }
    return gaps.sort((a, b) => a - b);
  }, step);
}

/** How long the first visit to each of some pages takes. */
async function timePages(page: Page, names: string[]): Promise<Record<string, number>> {
  const times: Record<string, number> = {};
  for (const name of names) {
    times[name] = await timeDrawing(page, name, 'h1');
  }
  return times;
}

test('the weight of the SQL page, scrolling, and drawing a dashboard', async ({ page }) => {
  const server = await serve(project);
  try {
    await page.goto(`${server.base}/sql#token=${tarn(project, 'token', '--role', 'reader')}`);
    await page.getByLabel('Row limit').selectOption('100000');
    await page.getByRole('textbox', { name: 'SQL' }).press('ControlOrMeta+a');
    await page.keyboard.insertText('from fact_order_line, range(100) limit 100000');
    await page.getByRole('button', { name: 'Run statement' }).click();
    await expect(page.getByRole('grid')).toHaveAttribute('aria-rowcount', '100001');
    await expect(page.locator('.skeleton')).toHaveCount(0);
    const scriptBytes = await page.evaluate(() =>
      (performance.getEntriesByType('resource') as PerformanceResourceTiming[])
        .filter(({ name }) => name.endsWith('.js'))
        .reduce((sum, { encodedBodySize }) => sum + encodedBodySize, 0),
    );
    const frames = {
      still: await timeFrames(page, 0),
      wheel: await timeFrames(page, 100),
      drag: await timeFrames(page, 10_000),
    };
    const pagesMs = await timePages(page, ['Pipeline', 'Quality', 'Lineage', 'Releases']);
    const firstMs = await timeDrawing(page, 'Dashboards', '.panel canvas');
    const nextMs = await timeDrawing(page, 'Customers and funnel', '.panel canvas');
    Object.assign(pagesMs, await timePages(page, ['Explore'])); // last, as it shares the dashboards' scripts
    writeFileSync(figuresFile, JSON.stringify({ scriptBytes, frames, pagesMs, firstMs, nextMs }));
  } finally {
    await server.stop();
  }
});
