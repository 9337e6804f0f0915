import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { type Browser, chromium, type Page } from '@playwright/test';
import config from '../../playwright.config.ts';
import { ROOT } from '../steps/run.ts';

const LONGEST_STALL_MS = 200;
const CLI = join(ROOT, 'dist', 'cli.js');

/** A data folder of its own, with room beside it. */
export interface Stage {
  base: string;
  home: string;
  env: NodeJS.ProcessEnv;
  cli(...args: string[]): Promise<string>;
  /** For what must be ended afterwards. */
  held: AsyncDisposableStack;
}

export type Steps = Record<string, () => Promise<unknown>>;

export interface Scene {
  title: string;
  prepare(stage: Stage): Promise<void>;
  stepsOn(page: Page): Steps;
}

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  /** Microseconds by the clock, and on the processor. */
  dur?: number;
  tdur?: number;
  args?: { name?: string };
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

/** Plays a scene in Chromium on a real engine and VM. False if the page ever stalls for too long. */
export async function isSmooth(scene: Scene): Promise<boolean> {
  await using held = new AsyncDisposableStack();
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-bench-')));
  held.defer(() => rmSync(base, { recursive: true, force: true }));
  const home = join(base, 'data');
  const env = { ...process.env, GUESTHOUSE_HOME: home, GUESTHOUSE_KEYCHAIN: 'off' };
  const cli = async (...args: string[]): Promise<string> =>
    (await promisify(execFile)(process.execPath, [CLI, ...args], { env, maxBuffer: 2 ** 26 })).stdout;
  held.defer(async () => void (await cli('engine', 'stop')));
  await scene.prepare({ base, home, env, cli, held });

  const server = spawn(process.execPath, [CLI, '--json', 'serve'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  held.defer(() => void server.kill());
  const [line] = await once(createInterface(server.stdout), 'line');
  const browser = await chromium.launch(config.use?.launchOptions);
  held.defer(() => browser.close());
  const page = await browser.newPage({ viewport: config.use?.viewport });
  page.setDefaultTimeout(300_000);
  await page.goto(JSON.parse(line).url);
  await page.getByRole('navigation').waitFor();

  console.log(`\n${scene.title}. ${availableParallelism()} cores, load ${loadavg()[0]?.toFixed(1)}.`);
  console.log(`${'Longest task of the page'.padEnd(36)}    clock    processor`);
  let smooth = true;
  for (const [what, work] of Object.entries(scene.stepsOn(page)))
    if ((await measure(browser, page, what, work)) > LONGEST_STALL_MS) smooth = false;
  return smooth;
}
