import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from '@playwright/test';
import { parametersOf, statementAt } from '../src/data/sqlText.ts';
import { placeAfter } from '../src/pages/sql/place.ts';
import { expect, test } from './fixture.ts';
import { panel, readChart } from './ledger.ts';

const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });
const clipboard = (page: Page) => page.evaluate(() => navigator.clipboard.readText());
const chosenIn = (page: Page) => page.locator('.result-chart option:checked');

/** Gives a function that asks the server how many queries it is running. */
const queryCounter = (page: Page, base: string, token: string) => async () => {
  const headers = { Authorization: `Bearer ${token}` };
  const reply = await page.request.get(`${base}/api/observability/metrics`, { headers });
  return ((await reply.json()) as { server: { runningQueries: number } }).server.runningQueries;
};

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
  expect(await clipboard(page)).toBe("9007199254740993\t0.10000000000000000000\t\t\t'=1+1");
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

test('the page says where a result could mislead', async ({ shop, page }) => {
  await shop.open('/sql');
  const result = page.getByRole('region', { name: 'Result' });
  await shop.query('select amount from sales using sample 3');
  await expect(result).toContainText('Random: drawn anew each time');
  await expect(result).toContainText('New draw of 3 rows');

  await shop.query("select day, 'using sample' as note from sales");
  await expect(result).toContainText('All 7 rows');
  await button(page, 'Sort or filter day').click();
  await page.getByRole('textbox', { name: 'Is at least' }).fill('15-03-24');
  await page.keyboard.press('Enter');
  await expect(page.locator('input:invalid')).toBeFocused();
  await page.getByRole('textbox', { name: 'Is at least' }).fill('2999-03-15');
  await page.keyboard.press('Enter');
  await expect(page.getByText('0 rows', { exact: true })).toBeVisible();

  await shop.query('select channel from sales');
  await button(page, 'Sort or filter channel').click();
  await page.getByRole('textbox', { name: 'Contains' }).fill('web ');
  await page.keyboard.press('Enter');
  await expect(result).toContainText("channel contains 'web '");

  await shop.query('from sales where channel in ($x)');
  await page.getByLabel('$x').fill("('web', 'shop')");
  await page.keyboard.press('Enter');
  await expect(result).toContainText('$x takes one value');

  await shop.query("from (values (2024, 1, 'web', 5), (2024, 2, 'web', 7)) t(year, month, channel, total)");
  await button(page, 'Chart').click();
  await expect(result).toContainText('Rows with the same X are not added up');
  await page.getByLabel('X axis').selectOption('X: month');
  await expect(result).not.toContainText('not added up');
});

test('a filter on a time means what the grid shows, and outlasts Format', async ({ shop, page }) => {
  await shop.open('/sql');
  const days = "from range(3) select timestamptz '2024-03-01 08:30:00+00' + to_days(range) as t, t::date as d";
  const summary = page.getByRole('region', { name: 'Result' }).getByRole('status').locator('b');
  await shop.query(days);
  const shown = await page.getByRole('gridcell').first().innerText();
  for (const [column, box, typed, rows] of [
    ['t', 'Contains', shown, '1 row'],
    ['t', 'Is at most', '2024-03-02', '2 rows'],
    ['t', 'Is at most', '2024/03/02', '2 rows'],
    ['t', 'Is at most', '2024-03-02 08:00', '1 row'],
    ['d', 'Is at least', '2024-03-02 08:00', '1 row'],
  ] as const) {
    await page
      .getByRole('columnheader')
      .filter({ has: page.getByTitle(column, { exact: true }) })
      .hover();
    await button(page, `Sort or filter ${column}`).click();
    await page.getByRole('textbox', { name: box }).fill(typed);
    await page.keyboard.press('Enter');
    await expect(summary).toHaveText(rows);
    if (column === 'd') break;
    await page.getByRole('button', { name: /the filter on t/ }).click();
    await expect(summary).toHaveText('3 rows');
  }

  await button(page, 'Format').click();
  await expect(page.locator('.cm-line')).not.toHaveCount(1);
  await Promise.all([page.waitForRequest('**/api/sql'), page.getByRole('button', { name: 'Run statement' }).click()]);
  await expect(summary).toHaveText('1 row');
});

test('a bracket that is closed on a later line is not doubled', async ({ shop, page }) => {
  await shop.open('/sql');
  const editor = page.getByRole('textbox', { name: 'SQL' });
  await expect(editor).toContainText('from sales');
  await editor.fill('');
  await editor.pressSequentially("with x as (\nselect abs(-7), ')' -- :)\n)\nfrom x");
  await page.keyboard.press('ControlOrMeta+Enter');
  await expect(page.getByRole('gridcell')).toHaveText(['7', ')']);
});

test('a window keeps its tab when another opens one', async ({ shop, page }) => {
  await shop.open('/sql');
  await shop.write('select 111');
  await page.goto(`${shop.base}/sql`);
  await expect(page.getByRole('textbox', { name: 'SQL' })).toHaveText('select 111');
  const other = await page.context().newPage();
  await other.goto(`${shop.base}/sql?name=Second&sql=select+222#token=${shop.tarn('token', '--role', 'operator')}`);
  await expect(other.getByRole('textbox', { name: 'SQL' })).toHaveText('select 222');
  await expect(page.getByText('Second')).toBeVisible();
  await other.close();
  await expect(page.getByRole('textbox', { name: 'SQL' })).toHaveText('select 111');
});

test('quotes in a box work as in SQL, and are suggested for digits that meet text', async ({ shop, page }) => {
  shop.refusals = [400];
  await shop.open('/sql');
  await shop.query("from (values ('O''Brien'), ('21730')) as t(code) where code = $x");
  const box = page.getByLabel('$x');
  await box.fill('21730');
  await box.press('Enter');
  await expect(page.getByText("type '21730' in its box")).toBeVisible();
  for (const [typed, found] of [
    ["'O''Brien'", "O'Brien"],
    ["'21730'", '21730'],
    ["O'Brien", "O'Brien"],
  ] as const) {
    await box.fill(typed);
    await box.press('Enter');
    await expect(page.getByRole('gridcell')).toHaveText(found);
  }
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

  const running = queryCounter(page, shop.base, shop.tarn('token'));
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

test('profiles and downloads can be stopped, and a double click stops nothing', async ({ shop, page }) => {
  await shop.open('/sql');
  const running = queryCounter(page, shop.base, shop.tarn('token'));
  // The first rows come at once, but the profiles and a download would take for ever.
  await shop.query('from range(1000000000000) where range < 5000000 or hash(range) = 0');
  await expect(page.getByText('Cut at the limit')).toBeVisible();
  await expect.poll(running).toBe(1);
  await button(page, 'Stop profiling').click();
  await expect(page.getByText('Profiling was stopped')).toBeVisible();
  await expect.poll(running).toBe(0);
  await button(page, 'Download').click();
  await button(page, 'CSV').click();
  await expect.poll(running).toBe(1);
  await page.getByRole('complementary', { name: 'Downloads' }).getByRole('button', { name: 'Cancel' }).click();
  await expect.poll(running).toBe(0);

  await shop.write('select sum(hash(range)) from range(2000000000000)');
  await page.getByRole('button', { name: 'Run statement' }).dblclick();
  await expect.poll(running).toBe(1);
  await expect(page.getByRole('alert')).toHaveCount(0);
  await button(page, 'Cancel').click();
});

test('Enter starts a line, unless an arrow has chosen a completion', async ({ shop, page }) => {
  await shop.open('/sql');
  const editor = page.getByRole('textbox', { name: 'SQL' });
  const offers = page.getByRole('listbox');
  await expect(editor).toContainText('from sales');
  await editor.fill('');
  for (const [typed, ...keys] of [
    ['from sal', 'Tab'],
    [' s select s.cha', 'ArrowDown', 'Enter'],
    [' where am', 'Enter'],
  ] as const) {
    await editor.pressSequentially(typed);
    // The offers for an earlier word stay on show, and take no keys, until the new ones are ready.
    await expect(page.locator('.cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled)')).toBeVisible();
    for (const key of keys) await page.keyboard.press(key);
  }
  await expect(editor.locator('.cm-line')).toHaveText(['from sales s select s.channel where am', '']);

  await editor.fill('');
  await editor.pressSequentially('from sales s');
  await page.keyboard.press('Control+Space');
  await page.keyboard.press('Enter');
  await editor.pressSequentially('wher');
  await expect(offers.getByRole('option')).toHaveText(['where']);
  await expect(editor.locator('.cm-line')).toHaveText(['from sales s', 'wher']);

  await shop.write('select 1;\nselect 2;\nselect 3');
  await page.keyboard.press('ArrowUp');
  await button(page, 'Format').click();
  await expect(editor.locator('.cm-line')).not.toHaveCount(3);
  await page.keyboard.press('ControlOrMeta+Enter');
  await expect(page.getByRole('gridcell')).toHaveText('2');
});

test('what is offered where', () => {
  const starts = {
    name: [
      'from sales ',
      'from a join b as ',
      'from (select 1) ',
      'from a, "b c" ',
      'select sum(a) ',
      'select a, b ',
      "select 'x' ",
      'with ',
      'with a as (from b), ',
    ],
    table: ['from ', 'select 1 from a, ', 'from a x left join ', 'describe ', 'where a in (from '],
    keyword: ['from sales s ', 'from sales as s ', 'select a b ', 'from t where a ', 'from t order by a '],
    expression: [
      '',
      'select ',
      'select a, ',
      'select a + ',
      'from a join b on ',
      'select extract(year from ',
      'where a is distinct from ',
      'select f(a, ',
      'from t group by a, ',
    ],
    type: ['select a::', 'select cast(f(a) as '],
  };
  for (const [place, cases] of Object.entries(starts)) {
    for (const start of cases) expect(placeAfter(start), start).toBe(place);
  }
});

test('an empty box runs nothing', async ({ shop, page }) => {
  await shop.open('/sql');
  await shop.query('select count(*) from sales where channel = $größe');
  const box = page.getByLabel('$größe');
  await expect(page.getByRole('alert')).toContainText('Give a value for $größe');
  await expect(box).toBeFocused();
  await expect(page.locator('.cm-parameter')).toHaveText('$größe');
  await expect(page.getByRole('grid')).toHaveCount(0);
  await box.fill("''");
  await box.press('Enter');
  await expect(page.getByRole('gridcell')).toHaveText('0');
  await box.fill('web');
  await expect(page.getByText('Stale')).toBeVisible();
});

test('closed tabs come back, and only what is yours can be replaced', async ({ shop, page }) => {
  const headers = { Authorization: `Bearer ${shop.tarn('token', '--role', 'reader')}` };
  await page.request.post(`${shop.base}/api/queries`, { headers, data: { name: 'Theirs', sql: 'select 1' } });
  await shop.open('/sql?tab=other', 'reader');
  await expect(page.getByText('in another browser')).toBeVisible();
  const editor = page.getByRole('textbox', { name: 'SQL' });
  await shop.write('select 111');
  await button(page, 'New query').click();
  await shop.write('select 222');
  await button(page, 'Close Query 1').click();
  await button(page, 'Close Query 2').click();
  await page.reload();
  for (const draft of ['select 111', 'select 222']) {
    await button(page, 'Reopen a closed tab').click();
    await page.getByRole('button', { name: draft }).click();
    await expect(editor).toHaveText(draft);
  }

  await button(page, 'Save').click();
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Name').fill('theirs');
  await expect(dialog).toContainText('That name is taken');
  await expect(dialog.getByRole('button', { name: 'Save' })).toBeDisabled();
  await dialog.getByLabel('Name').fill('Mine');
  await page.keyboard.press('Enter');
  await button(page, 'Saved').click();
  await expect(button(page, 'Delete Mine')).toHaveCount(1);
  await expect(button(page, 'Delete Theirs')).toHaveCount(0);
});

test('a draft outlasts a full local storage, and is never lost in silence', async ({ shop, page }) => {
  await shop.open('/sql');
  const editor = page.getByRole('textbox', { name: 'SQL' });
  await shop.write('select 1');
  await page.evaluate(() => {
    for (let size = 2 ** 23; size >= 1; size /= 2) {
      try {
        localStorage.setItem('filler', (localStorage.getItem('filler') ?? '') + 'x'.repeat(size));
      } catch {
        // Half as much may fit.
      }
    }
  });
  const warning = page.getByText('your latest edits will be lost');
  const long = `select '${'x'.repeat(300)}'`;
  await shop.write(long);
  await page.waitForFunction(() => localStorage.getItem('tarn.tabs') === null);
  const other = await page.context().newPage();
  await other.goto(page.url());
  await expect(other.getByRole('textbox', { name: 'SQL' })).toHaveText(long);
  await shop.write(`${long} as x`);
  await expect(other.getByRole('textbox', { name: 'SQL' })).toHaveText(`${long} as x`);
  await other.close();
  await page.reload();
  await expect(editor).toHaveText(`${long} as x`);
  await expect(warning).toHaveCount(0);

  await page.evaluate(() => {
    IDBObjectStore.prototype.put = () => {
      throw new DOMException('The disk is full', 'QuotaExceededError');
    };
  });
  await shop.write(`${long} as y`);
  await expect(warning).toBeVisible();

  await page.evaluate(() => localStorage.removeItem('filler'));
  await shop.write('select 2 as longer');
  await expect(warning).toHaveCount(0);
  await page.reload();
  await expect(editor).toHaveText('select 2 as longer');
});

test('a chart and filters outlast a rerun, and travel in a link', async ({ shop, page }) => {
  await shop.open('/sql');
  await shop.query(
    'select 1; select year(day) as year, channel, sum(amount) as sum, count(*) as n from sales group by all',
  );
  await button(page, 'Sort or filter n').click();
  await page.getByLabel('Is at least').fill('1.4');
  await page.keyboard.press('Enter');
  await expect(page.getByText('2 rows', { exact: true })).toBeVisible();
  await expect(button(page, 'Sort or filter n')).toHaveAttribute('aria-expanded', 'false');

  await button(page, 'Chart').click();
  await expect(chosenIn(page)).toHaveText(['X: year', 'Y: sum', 'By channel']);
  await page.getByLabel('Y axis').selectOption('Y: n');
  await button(page, 'Area').click();
  const expectSameView = async () => {
    const answered = page.waitForResponse((reply) => reply.request().postData()?.includes('>= 1.4') ?? false);
    await page.getByRole('button', { name: 'Run statement' }).click();
    await answered;
    await expect(page.getByText('2 rows', { exact: true })).toBeVisible();
    await expect(chosenIn(page)).toHaveText(['X: year', 'Y: n', 'By channel']);
    await expect(button(page, 'Area')).toHaveAttribute('aria-pressed', 'true');
  };
  await expectSameView();

  await button(page, 'Copy link').click();
  const link = await clipboard(page);
  await page.evaluate(() => localStorage.removeItem('tarn.tabs'));
  await page.goto(link);
  await expectSameView();

  await page.goto(link.replace('+as+n+', '+as+m+'));
  await page.getByRole('button', { name: 'Run statement' }).click();
  await expect(page.getByText('Not sorted or filtered by n')).toBeVisible();
  await expect(page.getByText('This result has no n to draw')).toBeVisible();

  for (const [columns, ...chosen] of [
    ["sum(range) as total, 'a' as kind", 'X: kind', 'Y: total', 'One series'],
    ["range as size, 'a' as kind, 1.5 as total", 'X: kind', 'Y: total', 'By size'],
    ['range as store_id, 1.5 as total', 'X: store_id', 'Y: total', 'One series'],
    ["'a' as kind, current_date as day, 1 as a, 2 as b", 'X: day', 'Y: a', 'By kind'],
  ]) {
    await button(page, 'New query').click();
    await shop.query(`select ${columns} from range(3)`);
    await expect(chosenIn(page)).toHaveText(chosen);
  }
});

test('plans, long numbers, and what is too large', async ({ shop, page }) => {
  await shop.open('/sql');
  await shop.query('explain select channel, count(*) from sales group by all');
  const plan = page.getByRole('group', { name: 'Plan' });
  expect((await plan.innerText()).split('\n').length).toBeGreaterThan(5);

  await button(page, 'Column profiles').click();
  await shop.query('select if(range < 20000, 1, range * 100000000000) as n from range(1048576)');
  await page.getByTitle('n', { exact: true }).click();
  await expect(page.getByRole('columnheader').nth(1)).toHaveAttribute('aria-sort', 'ascending');
  await page.getByTitle('n', { exact: true }).click();
  const first = page.getByRole('gridcell').first();
  await expect(first).toHaveText('104857500000000000');
  expect(await first.evaluate((cell) => cell.scrollWidth - cell.clientWidth)).toBe(0);

  shop.failures = ['ERR_INCOMPLETE_CHUNKED_ENCODING'];
  await button(page, 'Download').click();
  await button(page, 'Excel').click();
  await expect(page.getByText('a sheet holds 1,048,575 rows; choose CSV or Parquet')).toBeVisible();

  await shop.write(`select '${'é'.repeat(12_000)}'`);
  await button(page, 'Copy link').click();
  await expect(page.getByText('No link was copied')).toBeVisible();
});

test('a bad address changes nothing in silence', async ({ shop, page }) => {
  shop.refusals = [401, 404];
  const expiring = shop.tarn('token', '--ttl', '1s');
  await shop.open('/sql');
  for (const address of ['/sql?release=9', '/explore?release=latest', '/dashboards?release=0']) {
    await page.goto(shop.base + address);
    await expect(page.getByText(`There is no release ${address.split('=')[1]}`)).toBeVisible();
    await expect(page.getByText('You are reading')).toHaveCount(0);
  }
  const headers = { Authorization: `Bearer ${expiring}` };
  await expect.poll(async () => (await page.request.get(`${shop.base}/api/catalog`, { headers })).status()).toBe(401);
  await page.goto(`${shop.base}/sql#token=${expiring}`);
  await expect(page.getByText('The token has expired')).toBeVisible();
  await shop.query('select 1');
  await expect(page.getByRole('gridcell')).toHaveText('1');
});

test('the frame and the SQL page fit a phone', async ({ shop, page }) => {
  await page.setViewportSize({ width: 390, height: 800 });
  await shop.open('/sql');
  await button(page, 'Tables and queries').click();
  await expect(page.getByRole('button', { name: /^sales/ })).toBeInViewport();
  await button(page, 'Tables and queries').click();
  await shop.query('from sales');
  await expect(page.getByRole('gridcell').first()).toBeInViewport({ ratio: 1 });
  for (const name of ['Release 1', 'Account', 'Run statement', 'Copy link', 'Save', 'Download']) {
    await expect(button(page, name)).toBeInViewport({ ratio: 1 });
  }
  await expect(page.getByRole('link', { name: 'Releases' })).toBeInViewport({ ratio: 1 });
  await shop.expectAccessible();
});

test('the statement at the cursor', () => {
  const cases = {
    'select 1|; select 2': 'select 1',
    'select 1;|\nselect 2': 'select 1',
    'select 1;\n|\n-- next; really\nselect 2': 'select 2',
    'select 1; select 2;\n\n|': 'select 2',
    'select \';\', "a;", $$;$$ /* ; */ |+ 1; select 2': 'select \';\', "a;", $$;$$ /* ; */ + 1',
    'select /* a /* b */ ; */ 1|; select 2': 'select /* a /* b */ ; */ 1',
    '-- nothing|': undefined,
  };
  for (const [marked, expected] of Object.entries(cases)) {
    const text = marked.replace('|', '');
    const span = statementAt(text, marked.indexOf('|'));
    expect(span && text.slice(span.from, span.to), marked).toBe(expected);
  }
  expect(parametersOf("select $a, '$b', $A, $1, x$y -- $c")).toEqual(['a', '1']);
  expect(parametersOf('select $Größe, $Ärger, $"a b", $日, é$x, $é$ $no $é$')).toEqual(['größe', 'Ärger', 'a b', '日']);
});

test('Contains finds a value by the text that the grid shows', async ({ shop, page }) => {
  await shop.open('/sql');
  const summary = page.getByRole('region', { name: 'Result' }).getByRole('status').locator('b');
  for (const [value, shown] of [
    [`['a b', 'it''s "so"', null]`, String.raw`["a b","it's \"so\"",null]`],
    [
      `{'unit, price': 4.50, 'at': timestamp '2024-03-01', 'ok': true}`,
      '{"unit, price":"4.50","at":"2024-03-01T00:00:00","ok":true}',
    ],
    [`[{'n': [[1, 9007199254740993], [], null]}, null]`, '[{"n":[[1,"9007199254740993"],[],null]},null]'],
    [`map {'x': [100, 1e-7, 1e21, 'nan'::double], 'y': null}`, '{"x":[100,1e-7,1e+21,"NaN"],"y":null}'],
    [`(0.1::float, 'a'::enum('a', 'b)'), union_value(n := 2))`, '[0.1,"a",{"n":2}]'],
    ['0.00001::double', '0.00001'],
    ['-0.5::decimal(2, 2)', '-0.50'],
  ] as const) {
    await shop.query(`select ${value} as v union all select null`);
    await expect(page.getByRole('gridcell')).toHaveText([shown, 'NULL']);
    await expect(page.getByRole('complementary', { name: 'Column profiles' })).toContainText(
      /^[[{]/.test(shown) ? shown : '1 distinct',
    );
    await page.getByRole('columnheader').last().hover();
    await button(page, 'Sort or filter v').click();
    await page.getByRole('textbox', { name: 'Contains' }).fill(shown);
    await page.keyboard.press('Enter');
    await expect(summary, value).toHaveText('1 row');
  }
});

test('a box drops spaces around its value, and refuses a list', async ({ shop, page }) => {
  shop.refusals = [400];
  await shop.open('/sql');
  const codes = "from (values ('a'), ('a '), ('b'), (null)) as t(code) select '<' || code || '>' where code";
  await shop.query(`${codes} is not distinct from $x`);
  const box = page.getByLabel('$x');
  const enter = async (typed: string) => {
    await box.fill(typed);
    await box.press('Enter');
  };
  for (const [typed, found] of [
    ['a ', '<a>'],
    [" 'a ' ", '<a >'],
    ['null ', 'NULL'],
  ] as const) {
    await enter(typed);
    await expect(page.getByRole('gridcell')).toHaveText(found);
  }
  await enter('1.10');
  await expect(page.getByText("type '1.10' in its box")).toBeVisible();
  await enter("'a', 'b'");
  await expect(page.getByRole('alert')).toContainText('takes one value');
  await shop.query(`${codes} in string_split($x, ',')`);
  await enter('a,b');
  await expect(page.getByRole('gridcell')).toHaveText(['<a>', '<b>']);
});

test('bars are not stacked, since they may be averages', async ({ shop, page }) => {
  await shop.open('/sql?view=chart');
  const sql = "from (values (2024, 'north', 29.5), (2024, 'south', 25.5)) as prices(year, shop, mean)";
  await shop.query(sql);
  const canvas = page.locator('canvas');
  // The lowest row of pixels in which each series has its colour.
  const feet = () =>
    canvas.evaluate((drawn: HTMLCanvasElement) => {
      const pixelsOf = (of: HTMLCanvasElement) =>
        new Uint32Array(of.getContext('2d')?.getImageData(0, 0, of.width, of.height).data.buffer ?? new ArrayBuffer(0));
      return [1, 2].map((series) => {
        const swatch = document.createElement('canvas');
        const fillStyle = getComputedStyle(drawn).getPropertyValue(`--series-${series}`);
        Object.assign(swatch.getContext('2d') ?? {}, { fillStyle });
        swatch.getContext('2d')?.fillRect(0, 0, 1, 1);
        return Math.floor(pixelsOf(drawn).lastIndexOf(pixelsOf(swatch)[0] ?? 0) / drawn.width);
      });
    });
  const standSideBySide = async () => {
    const [north, south] = await feet();
    expect(north).toBeGreaterThan(0);
    expect(south).toBe(north);
  };
  await expect(page.getByRole('img', { name: 'Chart of north, south' })).toBeVisible();
  await expect(standSideBySide).toPass();

  writeFileSync(join(shop.dir, 'dashboards/prices.yml'), JSON.stringify({ panels: [{ type: 'bar', sql }] }));
  await page.goto(`${shop.base}/dashboards/prices`);
  await expect(standSideBySide).toPass({ timeout: 20_000 });
});

test('Up leaves the offers, and a completion replaces the whole word', async ({ shop, page }) => {
  await shop.open('/sql');
  const editor = page.getByRole('textbox', { name: 'SQL' });
  const offers = page.locator('.cm-tooltip-autocomplete:not(.cm-tooltip-autocomplete-disabled)');
  await expect(editor).toContainText('from sales');
  await shop.write('from sales\nwhere channel is ');
  await editor.pressSequentially('null');
  await expect(offers).toBeVisible();
  for (const key of ['ArrowUp', 'Enter']) await page.keyboard.press(key);
  await expect(editor.locator('.cm-line')).toHaveText(['from sales', '', 'where channel is null']);

  await shop.write('from sales select chnel');
  for (const key of ['ArrowLeft', 'ArrowLeft', 'ArrowLeft', 'a']) await page.keyboard.press(key);
  await expect(offers.getByRole('option').first()).toContainText('channel');
  await page.keyboard.press('Tab');
  await expect(editor).toHaveText('from sales select channel');
});

test('a code that tells rows apart is a label, on this page and in a panel', async ({ shop, page }) => {
  const rows = '(1997, 1, 9.5), (1997, 2, 7.5), (1998, 1, 6.5), (1998, 2, 5.5)';
  const sql = `from (values ${rows}) t(year, ship_via, freight)`;
  writeFileSync(join(shop.dir, 'dashboards/freight.yml'), JSON.stringify({ panels: [{ type: 'bar', sql }] }));
  await shop.open('/sql?view=chart');
  await shop.query(sql);
  await expect(page.getByRole('img', { name: 'Chart of 1, 2' })).toBeVisible();
  await shop.query('from (values (1997, 4, 9.5), (1998, 4, 7.5)) t(year, orders, freight)');
  await expect(page.getByRole('img', { name: 'Chart of orders' })).toBeVisible();
  await page.goto(`${shop.base}/dashboards/freight`);
  const drawn = async () => (await readChart(panel(page, 'Freight')))[0]?.series;
  await expect.poll(drawn).toEqual([
    ['1', '9.5'],
    ['2', '7.5'],
  ]);
});

test('the format of a table of SQL is for its amounts, and not for labels that are numbers', async ({ shop, page }) => {
  const cases = [
    ['(1, 9.5), (2, 7.5)', 'ship_via, freight', '1 $9.50 2 $7.50'],
    ['(1997, 1, 9), (1997, 2, 7)', 'year, month, freight', '1997 1 $9.00 1997 2 $7.00'],
    ["('a', 1, 9), ('a', 2, 7), ('b', 1, 5)", 'shop, ship_via, freight', 'a 1 $9.00 a 2 $7.00 b 1 $5.00'],
    ["('a', 900, 7)", 'shop, freight_last_year, freight', 'a $900.00 $7.00'],
    ['(9)', 'freight', '$9.00'],
  ] as const;
  const panels = cases.map(([rows, title]) => ({
    type: 'table',
    title,
    format: 'usd',
    sql: `from (values ${rows}) t(${title})`,
  }));
  writeFileSync(join(shop.dir, 'dashboards/freight.yml'), JSON.stringify({ panels }));
  await shop.open('/dashboards/freight');
  for (const [, title, cells] of cases) await expect(panel(page, title).getByRole('cell')).toHaveText(cells.split(' '));
});

test('a figure of SQL prints no label as an amount, and names the columns that it leaves out', async ({
  shop,
  page,
}) => {
  const cases = [
    ['(15061, 9.5)', 'customer_id, spent', ['15061', 'Not drawn: spent']],
    ['(15, 9.5)', 'hour, spent', ['15', 'Not drawn: spent']],
    ["('Kenya', 9.5)", 'country, spent', ['Kenya', 'Not drawn: spent']],
    ['(9, 2)', 'spent, orders', ['$9.00', 'Not drawn: orders']],
    ['(9)', 'spent_last_month', ['$9.00']],
  ] as const;
  const panels = cases.map(([row, title]) => ({
    type: 'figure',
    title,
    format: 'usd',
    sql: `from (values ${row}) t(${title})`,
  }));
  writeFileSync(join(shop.dir, 'dashboards/best.yml'), JSON.stringify({ panels }));
  await shop.open('/dashboards/best');
  for (const [, title, lines] of cases) await expect(panel(page, title).getByRole('paragraph')).toHaveText([...lines]);
});

test('a negative part is taken off a stack, which then ends at the whole', async ({ shop, page }) => {
  const sql = "select date '2024-03-01' + i::int as day, 10 as sold, -4 as refunded from range(2) t(i)";
  writeFileSync(join(shop.dir, 'dashboards/net.yml'), JSON.stringify({ panels: [{ type: 'area', sql }] }));
  await shop.open('/dashboards/net');
  // The bands are translucent, so the share of the filled pixels that are darker is where they overlap: 4 of 10.
  const overlap = () =>
    page.locator('canvas').evaluate((drawn: HTMLCanvasElement) => {
      const column = drawn.getContext('2d')?.getImageData(drawn.width * 0.6, 0, 1, drawn.height).data ?? [];
      const filled = [...column].filter((alpha, i) => i % 4 === 3 && alpha > 100);
      return filled.filter((alpha) => alpha > 160).length / filled.length;
    });
  await expect.poll(overlap).toBeCloseTo(0.4, 1);
});
