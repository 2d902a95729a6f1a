import assert from 'node:assert/strict';
import { test } from 'node:test';
import { downloadFile, findLink, followLink, openPage, readCells, runMka, runProgram, startViewer, waitUntilRendered } from './viewer.mjs';

runMka('run realm --set size=4 --steps 200 --keyframes 80 --record game.mkr');
const url = await startViewer(['game.mkr']);
const findSection = (page, title) => page.locator('section', { has: page.getByRole('heading', { name: title }) });
const exportHistory = (table, columns) => runMka(`export game.mkr --table ${table} --every 1 --columns ${columns}`).rows;

test('the timeline shows commands and keyframes, and any step can be reached', async (t) => {
  const page = await openPage(t, url);
  const { commands } = runMka('commands game.mkr');
  assert.match(await page.locator('h1').textContent(), new RegExp(`200 steps · ${commands.length} commands · 3 keyframes`));
  assert.equal((await page.locator('.keyframes').getAttribute('d')).match(/M/g).length, 3);
  await page.getByText('It replays as it was recorded').waitFor();
  const listed = await readCells(findSection(page, 'Commands'));
  assert.deepEqual(listed.map((cells) => [cells[0], cells[3].split(' ')[0]]), commands.map(({ step, command }) => [String(step), command]));

  await followLink(page, page.locator('.strip svg'));
  await page.keyboard.press(']');
  await page.locator('#top', { hasText: 'step 101' }).waitFor();
  await followLink(page, findLink(page.locator('#side'), /^countries 4/));
  const treasuries = exportHistory('countries', 'treasury').filter(({ step }) => step === 101);
  assert.deepEqual((await readCells(page)).map((cells) => Number(cells[5])), treasuries.map(({ treasury }) => treasury));
});

test('a step downloads as the save that replay writes', async (t) => {
  const page = await openPage(t, url);
  await page.getByLabel('Step', { exact: true }).fill('123');
  await page.keyboard.press('Enter');
  await page.locator('#top', { hasText: 'step 123' }).waitFor();
  assert.equal(await downloadFile(page, 'Download this step', 'step.mks'), 'game-step-123.mks');
  assert.equal(runMka('info step.mks').fingerprint, runMka('replay game.mkr --to 123').fingerprint);
  assert.equal(runMka('check step.mks').exit, 0);
});

test('a cell is plotted over time, with what changed it', async (t) => {
  const page = await openPage(t, `${url}#entity?file=game.mkr&table=countries&row=1v1`);
  await followLink(page, findLink(page, 'History of treasury'));
  const values = exportHistory('countries', 'id,treasury').filter(({ id }) => id === '1v1').map(({ treasury }) => treasury);
  assert.deepEqual((await page.locator('.scale span').allTextContents()).map(Number), [Math.max(...values), Math.min(...values)]);
  assert.equal((await page.locator('.line').getAttribute('d')).match(/[ML]/g).length, 201);
  const { changes } = runMka('trace game.mkr countries.treasury:1v1');
  assert.ok(changes.length > 5);
  const listed = await readCells(findSection(page, 'What changes it'));
  assert.deepEqual(listed.slice(0, 5).map((cells) => [cells[0], cells[2], cells[3], cells[4].split(' ')[1]]),
    changes.slice(0, 5).map((change) => [String(change.step), change.old, change.new, change.by]));
});

test('the total of a column is plotted over time', async (t) => {
  const page = await openPage(t, `${url}#timeline?file=game.mkr&step=200`);
  await page.getByLabel('Plot table').selectOption('countries');
  await page.getByLabel('Plot column').selectOption('tax');
  await followLink(page, page.getByRole('button', { name: 'Plot' }));
  const total = exportHistory('countries', 'tax').filter(({ step }) => step === 200).reduce((sum, { tax }) => sum + tax, 0);
  assert.match(await page.locator('.readout').textContent(), new RegExp(`^${total} at step 200`));
});

test('a divergence is marked, and no later state is shown', async (t) => {
  runMka('run minimal --steps 60 --keyframes 0 --poke 40:villages.grain:7:1 --record poked.mkr');
  const page = await openPage(t, await startViewer(['poked.mkr']));
  assert.match(await page.getByRole('alert').textContent(), /step 40/);
  assert.equal(await page.locator('.divergence').count(), 1);
  await followLink(page, findLink(page, /Go to step 39/));
  await page.getByRole('button', { name: 'Step forward' }).click();
  await page.locator('#side').waitFor({ state: 'hidden' });
  assert.match(await page.getByRole('alert').first().textContent(), /step 40/);
});

test('the timeline links to each segment of a recording that restarts', async (t) => {
  runMka('run minimal --steps 0 --record first.mkr --save start.mks');
  runMka('patch start.mks --set villages.grain:7=1 -o edited.mks');
  runMka('run minimal --load edited.mks --steps 20 --record second.mkr');
  runMka('join first.mkr second.mkr --allow-changes -o restarted.mkr');
  const page = await openPage(t, await startViewer(['restarted.mkr']));
  assert.match(await page.locator('h1').textContent(), /20 steps/);
  await followLink(page, findLink(page, /Segment 1/));
  assert.match(await page.locator('h1').textContent(), /Timeline0 steps/);
  await findLink(page, /Segment 2: steps 0 to 20/).waitFor();
});

test('without the game, the keyframes can be shown and plotted', async (t) => {
  const page = await openPage(t, `${await startViewer(['game.mkr'], 'ledger')}#timeline?file=game.mkr&table=countries&column=tax`);
  await page.getByText('only its keyframes can be shown').waitFor();
  assert.equal((await page.locator('.line').getAttribute('d')).match(/[ML]/g).length, 3);
  await followLink(page, page.getByRole('button', { name: 'Step forward' }));
  assert.match(await page.locator('#top').textContent(), /step 80/);
});

test('a game with its own engine has names, lists, pointers and a timeline without dates', async (t) => {
  const runStructs = (line) => JSON.parse(runProgram('example-structs', [...line.split(' '), '--json']));
  runStructs('run structs --steps 90 --record battle.mkr');
  runStructs('replay battle.mkr --to 60 --save battle.mks');
  const units = runMka('export battle.mks --table units').rows;
  const orders = runMka('export battle.mks --table units@orders').rows;
  const unit = units.find(({ id, target }) => target !== null && orders.some(({ owner }) => owner === id));
  const target = units.find(({ id }) => id === unit.target);
  const own = orders.filter(({ owner }) => owner === unit.id);
  assert.deepEqual(runMka(`show battle.mks units @${unit.id}`).lists.orders, own);

  const page = await openPage(t, `${await startViewer(['battle.mkr'], 'example-structs')}#entity?file=battle.mkr&step=60&table=units&row=@${unit.id}`);
  assert.equal((await readCells(findSection(page, 'Lists'))).length, own.length);
  await followLink(page, findLink(findSection(page, 'Values'), `${target.name} ${target.id}`));
  await findLink(findSection(page, 'References to this row'), `${unit.name} @${unit.id}`).waitFor();
  await followLink(page, findLink(page, 'History of position.x'));
  assert.equal(await page.locator('.readout').textContent(), `${target['position.x']} at step 60`);
  await downloadFile(page, 'Download this step', 'step.mks');
  assert.equal(runMka('info step.mks').fingerprint, runMka('info battle.mks').fingerprint);
});

test('without the game, every step of an attached game is shown from its history', async (t) => {
  runProgram('example-structs', 'run structs --steps 90 --record logged.mkr'.split(' '));
  const { fingerprint } = JSON.parse(runProgram('example-structs', 'replay logged.mkr --to 61 --json'.split(' ')));
  const stepCount = runMka('export logged.mkr --table units --columns id --every 1').rows.filter(({ id }) => id === 8).length;
  assert.ok(stepCount > 61);
  const { changes } = runMka('trace logged.mkr units.position.x:@8 --from 59');
  const page = await openPage(t, `${await startViewer(['logged.mkr'])}#timeline?file=logged.mkr&step=60&table=units&column=position.x&row=@8`);
  await findSection(page, 'What changes it from here').getByText(`part ${changes[0].by}`).first().waitFor();
  assert.equal((await page.locator('.line').getAttribute('d')).match(/[ML]/g).length, stepCount);
  await followLink(page, page.getByRole('button', { name: 'Step forward' }));
  await downloadFile(page, 'Download this step', 'logged.mks');
  assert.equal(runMka('info logged.mks').fingerprint, fingerprint);
});

test('a long request shows its progress, and can be cancelled', async (t) => {
  // Doubles the step count until recording takes 2 s on this machine.
  for (let steps = 10, elapsedMs = 0; elapsedMs < 2000; steps *= 2) {
    const start = performance.now();
    runMka(`run scale --set pops=200000 --steps ${steps} --keyframes 0 --record long.mkr`);
    elapsedMs = performance.now() - start;
  }
  const page = await openPage(t, `${await startViewer(['long.mkr'])}#overview?file=long.mkr`);
  await findLink(page, 'Timeline').click();
  await page.waitForFunction(() => /Checking: [\d,]+ of/.test(document.querySelector('.job')?.textContent ?? ''));
  await page.getByRole('button', { name: 'Stop' }).dispatchEvent('click');
  await waitUntilRendered(page);
  assert.match(await page.getByRole('alert').textContent(), /^Stopped/);
  assert.equal(await page.locator('.job').count(), 0);
  await followLink(page, findLink(page.locator('#side'), /^pops/));
  await followLink(page, page.getByRole('button', { name: 'Step forward' }));
  assert.match(await page.locator('#top').textContent(), /step 1 /);
});
