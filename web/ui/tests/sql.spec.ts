import { readFileSync } from 'node:fs';
import { parametersOf, statementAt } from '../src/data/sqlText.ts';
import { expect, test } from './fixture.ts';

test('write, complete, run, chart and download a query', async ({ shop, page }) => {
  await shop.open('/sql');
  const editor = page.getByRole('textbox', { name: 'SQL' });
  await expect(editor).toContainText('from sales');
  expect(page.url()).not.toContain('token');

  const complete = async (typed: string, offered: RegExp) => {
    await editor.pressSequentially(typed);
    await page.getByRole('listbox').getByRole('option', { name: offered }).click();
  };
  await editor.fill('');
  await complete('from sal', /^sales/);
  await complete(' as s select s.ch', /^channel\s*varchar/);
  await complete(', s.sa', /^Sales Tax/);
  await expect(editor).toHaveText('from sales as s select s.channel, s."Sales Tax"');
  await page.getByRole('button', { name: 'Run statement' }).click();
  await expect(page.getByRole('region', { name: 'Result' })).toContainText(/7 rows · .* · release 1/);
  await expect(page.getByRole('complementary', { name: 'Column profiles' })).toContainText('3 distinct · 14.3% null');
  await shop.expectAccessible();

  await page.getByRole('button', { name: 'Chart', exact: true }).click();
  await expect(page.getByRole('img', { name: 'Chart of Sales Tax' }).locator('canvas')).toBeVisible();
  await page.goBack();
  await expect(page.getByRole('grid')).toBeVisible();

  await page.getByRole('button', { name: 'Download' }).click();
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('button', { name: 'CSV' }).click(),
  ]);
  const csv = readFileSync(await download.path(), 'utf8');
  expect(csv).toMatch(/channel,Sales Tax\r?\n/);
  expect(csv).toContain('web,24.020');

  await page.getByRole('button', { name: 'Format' }).click();
  await expect(editor.locator('.cm-line')).not.toHaveCount(1);
  await page.reload();
  await expect(editor).toContainText('s."Sales Tax"');
});

test('values stay exact, and markup stays text', async ({ shop, page }) => {
  await shop.open('/sql');
  const markup = '<img src=x onerror=alert(1)>';
  await shop.query(
    `select '${markup}' as "${markup}", 9007199254740993 as big, 0.10::decimal(38,20) as small, null, '', '=1+1'`,
  );
  const cells = [markup, '9007199254740993', '0.10000000000000000000', 'NULL', '', '=1+1'];
  await expect(page.getByRole('gridcell')).toHaveText(cells);
  await expect(page.getByRole('columnheader').nth(1)).toContainText(markup);

  await page.getByRole('gridcell').nth(1).click();
  await page.keyboard.press('Shift+End');
  await page.keyboard.press('ControlOrMeta+c');
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
    "9007199254740993\t0.10000000000000000000\t\t\t'=1+1",
  );
  await page.keyboard.press('Enter');
  await expect(page.getByRole('complementary', { name: 'Row' })).toContainText(markup);

  await page.getByRole('button', { name: 'Chart', exact: true }).click();
  await page.locator('canvas').hover();
  await expect(page.locator('.tooltip')).toContainText(markup);
  await expect(page.locator('main img')).toHaveCount(0);
});

test('profiles and charts round nothing, and own up to rows that they leave out', async ({ shop, page }) => {
  await shop.open('/sql');
  await shop.query("from (values (date '2024-01-01', 1.00000000000000000001), (null, 1.004)) as rates(day, rate)");
  const profiles = page.getByRole('complementary', { name: 'Column profiles' });
  await expect(profiles).toContainText('1.00000000000000000001');
  await expect(profiles).toContainText('1.004');

  await page.getByRole('button', { name: 'Chart', exact: true }).click();
  await expect(page.getByText('Without 1 row whose X is NULL')).toBeVisible();
  await page.locator('canvas').hover();
  await expect(page.locator('.tooltip')).toContainText('1.00000000000000000001');
});

test('a fraction in a parameter is never rounded to the type of a column', async ({ shop, page }) => {
  shop.refusals = [400]; // the first run, while the box is empty
  await shop.open('/sql');
  await shop.query('select count(*), $x::varchar as bound from range(5) where range > $x');
  const [box, long] = [page.getByLabel('$x'), '1.99999999999999999999'];
  for (const [typed, count, bound] of [
    ['1.50', '3', '1.50'],
    [' +.5', '4', '0.5'],
    ['-00.40', '5', '-0.40'],
    ['15e-1', '3', '1.5'],
    ['003', '1', '003'],
    [long, '3', long],
  ] as const) {
    await box.fill(typed);
    await box.press('Enter');
    await expect(page.getByRole('gridcell')).toHaveText([count, bound]);
  }

  // History keeps the digits through storage and a link.
  await box.fill('');
  await page.reload();
  await page.getByRole('button', { name: 'History' }).click();
  await page
    .getByRole('button', { name: /select count/ })
    .first()
    .click();
  await expect(box).toHaveValue(long);
});

test('sorts and filters reach past the row limit', async ({ shop, page }) => {
  await shop.open('/sql');
  await shop.query('select range as n, range % 3 as n from range(200000) -- two columns of one name');
  await expect(page.getByText('Cut at the limit of 10,000')).toBeVisible();
  await expect(page.getByText('Sample of 100,000')).toBeVisible();
  const [header, first] = [page.getByRole('columnheader').nth(1), page.getByRole('gridcell').first()];
  await header.getByTitle('n', { exact: true }).click();
  await expect(header).toHaveAttribute('aria-sort', 'ascending');
  await header.getByTitle('n', { exact: true }).click();
  await expect(first).toHaveText('199999');

  await page.getByRole('gridcell').nth(1).dblclick();
  await page.getByRole('button', { name: 'Leave out rows with this n' }).nth(1).click();
  await expect(first).toHaveText('199998');
  await page.getByRole('grid').press('ControlOrMeta+End');
  await expect(page.getByRole('rowheader', { name: '10000' })).toBeVisible();
  expect(await page.getByRole('row').count()).toBeLessThan(60);
});

test('errors, parameters, cancelling, history and saved queries', async ({ shop, page }) => {
  shop.refusals = [400];
  await shop.open('/sql', 'reader');
  await shop.query('select 1; select count(*) from sales where channel = $channel');
  await page.getByLabel('$channel').fill('web');
  await page.getByLabel('$channel').press('Enter');
  await expect(page.getByRole('gridcell')).toHaveText('3');

  await page.getByRole('button', { name: 'Save', exact: true }).click();
  await page.getByLabel('Name', { exact: true }).fill('Orders of a channel');
  await page.keyboard.press('Enter');
  await expect(page.getByText('Saved Orders of a channel')).toBeVisible();

  await shop.query("select 1; select '😀', amuont from sales");
  await expect(page.getByRole('alert')).toContainText('amount');
  await expect(page.locator('.cm-lintRange-error')).toHaveText('amuont');
  await expect(page.getByText('Stale')).toBeVisible();
  await expect(page.getByRole('gridcell')).toHaveText('3');

  const running = async () => {
    const headers = { Authorization: `Bearer ${shop.tarn('token', '--role', 'reader')}` };
    const reply = await page.request.get(`${shop.base}/api/observability/metrics`, { headers });
    return ((await reply.json()) as { server: { runningQueries: number } }).server.runningQueries;
  };
  await shop.query('select sum(hash(range)) from range(1000000000000)');
  await expect.poll(running).toBe(1);
  await page.getByRole('button', { name: 'Cancel' }).click();
  await expect.poll(running).toBe(0);

  await page.getByRole('button', { name: 'History' }).click();
  for (const status of ['cancelled', 'failed', 'succeeded'])
    await expect(page.getByRole('img', { name: status }).first()).toBeVisible();
  await page.getByRole('button', { name: 'Saved' }).click();
  await page.getByRole('button', { name: /^Orders of a channel .*just now/ }).click();
  await expect(page.getByRole('textbox', { name: 'SQL' })).toContainText('$channel');
});

test('the statement at the cursor', () => {
  const cases = {
    'select 1|; select 2': 'select 1',
    'select 1;|\nselect 2': 'select 1',
    'select 1;\n|\n-- next; really\nselect 2': 'select 2',
    'select 1; select 2;\n\n|': 'select 2',
    'select \';\', "a;", $$;$$ /* ; */ |+ 1; select 2': 'select \';\', "a;", $$;$$ /* ; */ + 1',
    '-- nothing|': undefined,
  };
  for (const [marked, expected] of Object.entries(cases)) {
    const text = marked.replace('|', '');
    const span = statementAt(text, marked.indexOf('|'));
    expect(span && text.slice(span.from, span.to), marked).toBe(expected);
  }
  expect(parametersOf("select $a, '$b', $A, $1, x$y -- $c")).toEqual(['a', '1']);
});
