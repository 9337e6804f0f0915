// Measures the longest stall of the window in a very large review, with a real VM and Chromium. After npm run setup:
//   node scripts/bootstrap.mjs bench/review
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { type Browser, chromium, type Page } from '@playwright/test';
import config from '../../playwright.config.ts';
import { ROOT } from '../steps/run.ts';

const FILES = 5000;
const LINES = 20_000;
const LONGEST_STALL_MS = 200;

const AGENT = `
import os
for n in range(${FILES - 2}):
    os.makedirs(f'src/part{n // 50:03}', exist_ok=True)
    open(f'src/part{n // 50:03}/file{n:04}.ts', 'w').write(''.join(f'export const v{i} = f("{n}", {i});\\n' for i in range(12)))
for name in ('a-long.ts', 'b-table.csv'):
    text = open(name).read()
    open(name, 'w').write(text.replace('before', 'after'))
`;

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  /** Microseconds by the clock, and on the processor. */
  dur?: number;
  tdur?: number;
  args?: { name?: string };
}

const base = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-bench-')));
const env = { ...process.env, GUESTHOUSE_HOME: join(base, 'data') };
const CLI = join(ROOT, 'dist', 'cli.js');

function cli(...args: string[]): string {
  return execFileSync(process.execPath, [CLI, ...args], { env, encoding: 'utf8', maxBuffer: 2 ** 26 });
}

function prepare(): void {
  const folder = join(base, 'large');
  const lines = (line: (at: number) => string): string => Array.from({ length: LINES }, (_, at) => line(at)).join('');
  mkdirSync(folder);
  writeFileSync(
    join(folder, 'a-long.ts'),
    lines((at) => `const v${at} = total('${at % 15 ? 'same' : 'before'}', ${at}); // a note\n`),
  );
  writeFileSync(
    join(folder, 'b-table.csv'),
    lines((at) => `${at},item ${at},${at % 4 ? 'same' : 'before'},${at * 3},x,y\n`),
  );
  const { task } = JSON.parse(cli('--json', 'new', '--folder', folder));
  cli('exec', task, '--', 'python3', '-c', AGENT);
}

/** Prints the longest task of the page's own thread during `work`, and gives it in milliseconds. */
async function measure(browser: Browser, page: Page, what: string, work: () => Promise<unknown>): Promise<number> {
  await browser.startTracing(page, { categories: ['disabled-by-default-devtools.timeline'] });
  await work();
  await page.waitForTimeout(500);
  const events: TraceEvent[] = JSON.parse((await browser.stopTracing()).toString()).traceEvents;
  const threads = new Set(
    events.filter(({ args }) => args?.name === 'CrRendererMain').map(({ pid, tid }) => `${pid} ${tid}`),
  );
  const tasks = events.filter(({ name, pid, tid }) => name === 'RunTask' && threads.has(`${pid} ${tid}`));
  if (tasks.length === 0) throw new Error('The trace holds no task of the page.');
  const longest = (key: 'dur' | 'tdur'): number =>
    Math.round(tasks.reduce((most, task) => Math.max(most, task[key] ?? 0), 0) / 1000);
  console.log(`${what.padEnd(36)}${String(longest('dur')).padStart(6)} ms${String(longest('tdur')).padStart(10)} ms`);
  return longest('dur');
}

function stepsOn(page: Page): Record<string, () => Promise<unknown>> {
  const button = (name: string) => page.locator(`button[aria-label="${name}"]`);
  const file = (name: string) => page.locator(`article[data-name="${name}"]`);
  const [tree, filter] = [page.locator('.file-tree'), page.locator('input[type=search]').last()];

  /** By the wheel, and then by dragging the scroll bar all the way. */
  async function scroll(): Promise<void> {
    await page.locator('#review').hover();
    for (let turn = 0; turn < 25; turn++) await page.mouse.wheel(0, 400);
    for (let part = 1; part <= 10; part++) {
      await page.evaluate(
        `{ const box = document.getElementById('review'); box.scrollTop = box.scrollHeight * ${part / 10}; }`,
      );
      await page.waitForTimeout(200);
    }
  }

  async function only(name: string, content: string): Promise<void> {
    await filter.fill(name);
    await page.locator('article:only-child').waitFor();
    await file(name).locator(content).first().waitFor();
  }

  return {
    'Open the task': async () => {
      await page.getByRole('navigation').getByText('Untitled task').click();
      await file('a-long.ts').waitFor();
    },
    'Scroll the side panel': scroll,
    'Fill the window': async () => {
      await button('Review in the whole window').click();
      await tree.waitFor();
    },
    'Jump about in the tree': async () => {
      for (const key of ['End', 'PageUp', 'PageUp', 'Home', 'PageDown', 'ArrowDown', 'ArrowDown'])
        await tree.press(key);
    },
    'Scroll all files': scroll,
    'Type a filter': () => filter.pressSequentially('file12', { delay: 100 }),
    'Open the long diff': () => only('a-long.ts', '.diff-line'),
    'Scroll it': scroll,
    'Split it, and scroll': async () => {
      await page.locator('label', { hasText: 'Side by side' }).click();
      await scroll();
    },
    'Open the table, and scroll': () => only('b-table.csv', '.sheet').then(scroll),
    'Clear the filter': () => filter.fill(''),
  };
}

let server: ReturnType<typeof spawn> | undefined;
let browser: Browser | undefined;
try {
  prepare();
  const serving = spawn(process.execPath, [CLI, '--json', 'serve'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  server = serving;
  const [line] = await once(createInterface(serving.stdout), 'line');
  browser = await chromium.launch(config.use?.launchOptions);
  const page = await browser.newPage({ viewport: config.use?.viewport });
  page.setDefaultTimeout(300_000);
  await page.goto(JSON.parse(line).url);
  console.log(
    `${FILES} changed files, two of them ${LINES} lines long. ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}.`,
  );
  console.log(`${'Longest task of the page'.padEnd(36)}    clock    processor`);
  for (const [what, work] of Object.entries(stepsOn(page))) {
    if ((await measure(browser, page, what, work)) > LONGEST_STALL_MS) process.exitCode = 1;
  }
} finally {
  await browser?.close();
  server?.kill();
  cli('engine', 'stop');
  rmSync(base, { recursive: true, force: true });
}
