// Fixtures of the page's tests: a temporary directory, `mka view` servers, and a browser.
// scripts/browser sets MKA_BIN, the directory of the built programs, and CHROMIUM.

import assert from 'node:assert/strict';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after } from 'node:test';

const { chromium } = createRequire(new URL('../../view/', import.meta.url))('playwright-core');

export const directory = mkdtempSync(join(tmpdir(), 'mka-view-'));
export const getPath = (name) => join(directory, name);
const getProgramPath = (program) => join(process.env.MKA_BIN, program);

export function runProgram(program, args, input) {
  const result = spawnSync(getProgramPath(program), args, { cwd: directory, input, encoding: 'utf8', maxBuffer: Infinity });
  assert.ok(result.status !== null && result.status !== 2, `${program} ${args.join(' ')}: ${result.error ?? result.stdout + result.stderr}`);
  return result.stdout;
}

/** Runs `mka` with `line` split at spaces, followed by `extraArgs`, and returns its JSON. */
export const runMka = (line, ...extraArgs) => JSON.parse(runProgram('mka', [...line.split(' '), ...extraArgs, '--json']));

const servers = [];
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
});
after(async () => {
  await browser.close();
  for (const server of servers) server.kill();
  rmSync(directory, { recursive: true });
});

/** Starts a viewer, and returns its URL. */
export async function startViewer(args, program = 'mka') {
  const server = spawn(getProgramPath(program), ['view', ...args, '--no-open', '--json'], { cwd: directory });
  servers.push(server);
  const [line] = await once(createInterface(server.stdout), 'line');
  return JSON.parse(line).url ?? assert.fail(line);
}

/** Opens a page for one test, which fails if the page throws or requests another origin. */
export async function openPage(test, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 760 }, ...options });
  const page = await context.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('request', (request) => request.url().includes(new URL(url).origin) || errors.push(request.url()));
  test.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  await waitUntilRendered(page);
  return page;
}

/** Waits until the view for the page's URL is completely rendered. */
export async function waitUntilRendered(page) {
  await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
  await page.locator('main h1, main .notice').first().waitFor();
  await page.locator('[aria-busy]').first().waitFor({ state: 'detached' });
}

/** Clicks `target`, and waits for the navigation and the new view. */
export async function followLink(page, target) {
  const before = page.url();
  await target.click();
  await page.waitForURL((url) => url.href !== before);
  await waitUntilRendered(page);
}

export const findLink = (container, name) => container.getByRole('link', { name, exact: typeof name === 'string' }).first();

/** Returns the text of each table cell in `container`, by row. */
export const readCells = (container) => container.locator('tbody tr').evaluateAll((rows) =>
  rows.map((row) => [...row.cells].map((cell) => cell.textContent)));

/** Clicks the button `label` and saves the download as `name`. Returns the suggested file name. */
export async function downloadFile(page, label, name) {
  const [file] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name: label }).click()]);
  await file.saveAs(getPath(name));
  return file.suggestedFilename();
}
