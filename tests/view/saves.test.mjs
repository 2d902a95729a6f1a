import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { test } from 'node:test';
import { downloadFile, findLink, followLink, getPath, openPage, readCells, runMka, runProgram, startViewer, waitUntilRendered } from './viewer.mjs';

const markup = '<img src=x onerror=document.body.remove()>';
const onePixel = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==', 'base64');

mkdirSync(getPath('saves'));
runMka('run realm --set size=8 --set step=month --steps 100 --save saves/early.mks');
runMka('run realm --load saves/early.mks --steps 10 --save saves/torn.mks');
runMka('run realm --load saves/torn.mks --steps 10 --save saves/late.mks');
runProgram('view_label', ['saves/late.mks', `The long peace ${markup}`], onePixel);
const late = readFileSync(getPath('saves/late.mks'));
writeFileSync(getPath('saves/torn.mks'), readFileSync(getPath('saves/torn.mks')).subarray(0, -6000));
writeFileSync(getPath('saves/notes.txt'), 'Not a save.');
runMka('patch saves/late.mks -o odd.mks --set', `provinces.name:3=${markup}`);

const url = await startViewer(['saves']);
const formatViewUrl = (name, query = '') => `${url}#${name}?file=saves/late.mks&${query}`;
const exportRows = (table) => runMka(`export saves/late.mks --table ${table}`).rows;
const countries = exportRows('countries');

test('a directory shows titles, dates, thumbnails and health', async (t) => {
  const page = await openPage(t, url);
  assert.equal(await page.locator('article').count(), 3);
  const card = page.locator('article', { hasText: 'late.mks' });
  assert.equal(await card.getByRole('heading').textContent(), `The long peace ${markup}`);
  assert.match(await card.textContent(), new RegExp(`ok.*newest good save.*step 120 · ${runMka('info saves/late.mks').date}`));
  assert.equal(await card.locator('img').evaluate((image) => image.decode().then(() => image.naturalWidth)), 1);
  await followLink(page, card.getByRole('link'));
  assert.ok((await page.locator('main').textContent()).includes(runMka('info saves/late.mks').fingerprint));
});

test('a corrupt save shows a suggested action, and can be recovered', async (t) => {
  const page = await openPage(t, url);
  const card = page.locator('article', { hasText: 'torn.mks' });
  const [checked] = runMka('check saves/torn.mks').files;
  for (const text of [checked.verdict, checked.cause, checked.next_step]) assert.ok((await card.textContent()).includes(text));
  await card.getByRole('button', { name: 'Preview recovery' }).click();
  assert.equal(await downloadFile(page, 'Download the recovered copy', 'recovered.mks'), 'torn-recovered.mks');
  assert.equal(runMka('info recovered.mks').fingerprint, runMka('salvage saves/torn.mks -o salvaged.mks').fingerprint);

  await card.getByLabel('Fill gaps from').selectOption('early.mks');
  await card.getByRole('cell', { name: 'borrowed' }).first().waitFor();
  await downloadFile(page, 'Download the recovered copy', 'filled.mks');
  assert.equal(runMka('info filled.mks').fingerprint, runMka('salvage saves/torn.mks --older saves/early.mks -o older.mks').fingerprint);
});

test('a table sorts and filters, and the back button undoes each', async (t) => {
  const page = await openPage(t, formatViewUrl('overview'));
  await followLink(page, findLink(page.locator('main'), 'countries'));
  const readIds = async () => (await readCells(page)).map((cells) => cells[1]);
  const richest = countries.toSorted((a, b) => b.treasury - a.treasury);
  await followLink(page, findLink(page, 'treasury'));
  assert.deepEqual(await readIds(), countries.toSorted((a, b) => a.treasury - b.treasury).map(({ id }) => id));
  await followLink(page, findLink(page, /^treasury/));
  assert.deepEqual(await readIds(), richest.map(({ id }) => id));

  await page.getByLabel('Filter column').selectOption('treasury');
  await page.getByLabel('Filter test').selectOption('>=');
  await page.getByLabel('Filter value').fill(String(richest[1].treasury));
  await followLink(page, page.getByRole('button', { name: 'Filter' }));
  assert.deepEqual(await readIds(), [richest[0].id, richest[1].id]);
  await page.reload();
  await waitUntilRendered(page);
  assert.equal((await readIds()).length, 2);
  await page.goBack();
  await waitUntilRendered(page);
  assert.deepEqual(await readIds(), richest.map(({ id }) => id));
});

test('an invalid filter shows an error, and can be removed', async (t) => {
  const page = await openPage(t, formatViewUrl('table', 'table=countries&filter=tax > lots'));
  assert.match(await page.getByRole('alert').textContent(), /'lots' is not a valid value for column 'tax'/);
  await followLink(page, page.getByTitle('Remove this filter'));
  assert.equal((await readCells(page)).length, countries.length);
});

test('a histogram counts every row, and a bar filters to its rows', async (t) => {
  const page = await openPage(t, formatViewUrl('table', 'table=pops'));
  await followLink(page, findLink(page, 'Histogram of size'));
  const counts = (await page.locator('.bins .faint').allTextContents()).map(Number);
  assert.equal(counts.reduce((sum, count) => sum + count), exportRows('pops').length);
  const tallest = Math.max(...counts);
  await followLink(page, page.locator('.bins a').nth(counts.indexOf(tallest)));
  assert.match(await page.locator('h1').textContent(), new RegExp(`^pops${tallest} of `));
});

test('a reference shows its name, and opens the entity with its related rows', async (t) => {
  const provinces = exportRows('provinces');
  const owner = countries.find(({ id }) => id === provinces[0].owner);
  const page = await openPage(t, formatViewUrl('table', 'table=provinces'));
  await followLink(page, findLink(page.locator('#grid'), `${owner.name} ${owner.id}`));
  assert.match(await page.locator('h1').textContent(), new RegExp(`^${owner.name}countries ${owner.id}`));
  const findSection = (title) => page.locator('section', { has: page.getByRole('heading', { name: title, exact: true }) });
  const [prestige] = runMka(`show saves/late.mks countries ${owner.id}`).variables.prestige;
  assert.ok((await findSection('Variables').textContent()).includes(String(prestige.value)));

  const owned = provinces.filter((province) => province.owner === owner.id).length;
  await followLink(page, findLink(findSection('References to this row').locator('tr', { hasText: 'provinces.owner' }), `${owned} rows`));
  assert.match(await page.locator('h1').textContent(), new RegExp(`^provinces${owned} of `));

  await page.goto(formatViewUrl('entity', 'table=provinces&row=0'));
  await waitUntilRendered(page);
  assert.equal((await readCells(findSection('Relations'))).length, runMka('show saves/late.mks provinces 0').relations.borders.length);
  const timers = runMka('info saves/late.mks').tables.find(({ kind, rows }) => kind === 'timer' && rows > 0);
  await followLink(page, findLink(page.locator('#side'), new RegExp(timers.name)));
  await followLink(page, page.locator('#grid td:not(.row) a').first());
  assert.ok((await findSection('Timers').textContent()).includes(timers.name));
});

test('the keyboard alone finds a name and navigates a table', async (t) => {
  const expected = exportRows('characters')[5];
  const page = await openPage(t, formatViewUrl('overview'));
  await page.keyboard.press('/');
  await page.keyboard.type(`${expected.name.slice(1).replace(/[a-z]/g, (letter) => letter.toUpperCase())}\n`);
  await findLink(page, `${expected.name} ${expected.id}`).waitFor();

  await page.goto(formatViewUrl('table', 'table=countries'));
  await waitUntilRendered(page);
  for (const key of ['ArrowDown', 'ArrowDown', 'ArrowUp', 'Enter']) await page.keyboard.press(key);
  await page.locator('h1', { hasText: `countries ${countries[1].id}` }).waitFor();
});

test('edits are validated, and the downloaded copy equals the output of patch', async (t) => {
  const page = await openPage(t, formatViewUrl('table', 'table=countries'));
  const editCell = async (column, value) => {
    await page.locator('#grid tbody tr').first().locator('td').nth(1 + Object.keys(countries[0]).indexOf(column))
      .dblclick({ position: { x: 3, y: 3 } });
    await page.getByLabel('New value').fill(value);
    await page.keyboard.press('Enter');
  };
  await editCell('capital', '99999');
  assert.match(await page.getByRole('alert').textContent(), /would not load/);
  await page.keyboard.press('Escape');
  await editCell('treasury', '500.000001');
  await findLink(page, '1 change').waitFor();
  await editCell('name', 'Großland');
  await followLink(page, findLink(page, '2 changes'));
  assert.deepEqual((await readCells(page))[0].slice(0, 4), ['countries.treasury', '0', String(countries[0].treasury), '500']);

  assert.equal(await downloadFile(page, 'Download the patched copy', 'patched.mks'), 'late-patched.mks');
  const expected = runMka('patch saves/late.mks -o expected.mks --set countries.treasury:0=500 --set countries.name:0=Großland');
  assert.equal(runMka('info patched.mks').fingerprint, expected.fingerprint);
  assert.equal(runMka('info patched.mks').attachments.length, 2);
  assert.deepEqual(readFileSync(getPath('saves/late.mks')), late);
});

test('two saves compare from counts down to cells', async (t) => {
  const page = await openPage(t, await startViewer(['saves/early.mks', 'saves/late.mks']));
  const diff = runMka('diff saves/early.mks saves/late.mks --limit 1000');
  const { cells } = diff.tables.find(({ table }) => table === 'countries').columns.find(({ column }) => column === 'treasury');
  assert.deepEqual((await readCells(page)).find(([where]) => where === 'countries.treasury'), ['countries.treasury', `${cells} cells`]);
  await followLink(page, findLink(page, 'countries.treasury'));
  assert.deepEqual(await readCells(page.locator('section').last()),
    diff.details.filter(({ table, column }) => table === 'countries' && column === 'treasury').map(({ key, a, b }) => [key, a, b]));
});

test('text from a file is not parsed as HTML', async (t) => {
  const markupUrl = await startViewer(['odd.mks', 'saves/late.mks']);
  const page = await openPage(t, markupUrl);
  for (const address of ['table?table=provinces&histogram=name&filter=name ~ img', 'entity?table=provinces&row=3',
    'search?text=img', 'compare?other=saves/late.mks&table=provinces&column=name']) {
    await page.goto(`${markupUrl}#${address}&file=odd.mks`);
    await waitUntilRendered(page);
    assert.ok((await page.locator('main').textContent()).includes(markup), address);
    assert.equal(await page.locator('img').count(), 0);
  }
});

test('two million rows scroll, by the bar, the wheel and the keys', async (t) => {
  runMka('run scale --steps 0 --save large.mks');
  const page = await openPage(t, `${await startViewer(['large.mks'])}#table?file=large.mks&table=pops`);
  const waitForTopRow = (row) => page.locator(`#grid tbody tr:first-child .row a:text-is("${row}")`).waitFor();
  await page.getByLabel('Go to row').fill('1234567');
  await page.keyboard.press('Enter');
  await waitForTopRow(1234567);
  assert.deepEqual((await readCells(page))[0].slice(1, -1), Object.values(runMka('show large.mks pops 1234567').columns).map(String));
  await page.locator('#grid').hover();
  await page.mouse.wheel(0, 72);
  await waitForTopRow(1234570);
  await page.waitForURL(/first=1234570/);
  await page.reload();
  await waitForTopRow(1234570);
  await page.locator('#grid').evaluate((grid) => (grid.scrollTop = grid.scrollHeight));
  await findLink(page, '1999999').waitFor();
  assert.ok(await page.locator('tbody tr').count() < 40);
  await page.keyboard.press('Home');
  await waitForTopRow(0);
});

test('the page follows the system color scheme', async (t) => {
  const measureBrightness = async (colorScheme) => (await openPage(t, url, { colorScheme }))
    .evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  assert.ok(await measureBrightness('light') > 200);
  assert.ok(await measureBrightness('dark') < 50);
});

test('the server requires its token and a loopback Host header, and opens no other file', async () => {
  const getStatus = (address, headers = {}) => new Promise((resolve, reject) =>
    get(address, { headers }, (response) => resolve(response.resume().statusCode)).on('error', reject));
  const { origin, hostname, port } = new URL(url);
  assert.equal(hostname, '127.0.0.1');
  assert.equal(await getStatus(url), 200);
  for (const address of [origin, `${origin}/api/files`, `${origin}/${'0'.repeat(32)}/api/files`]) assert.equal(await getStatus(address), 403);
  assert.equal(await getStatus(url, { Host: `example.test:${port}` }), 403);
  assert.equal(await getStatus(`${url}file/save?file=saves/late.mks`), 200);
  for (const file of ['odd.mks', 'saves/../odd.mks', getPath('odd.mks'), 'saves/notes.txt']) {
    assert.match((await (await fetch(`${url}file/save?file=${file}`)).json()).error.cause, /not among the input files/);
  }
  assert.match((await fetch(url)).headers.get('Content-Security-Policy'), /default-src 'self'/);
  await assert.rejects(startViewer(['saves', '--port', port]), /cannot listen/);
});
