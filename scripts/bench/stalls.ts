import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { type Browser, chromium, type Page } from '@playwright/test';
import config from '../../playwright.config.ts';
import { absoluteRow, type ResultRow } from './report.ts';
import { CLI, type Workspace } from './workspace.ts';

const MAX_STALL_MS = 200;

export type Steps = Record<string, () => Promise<unknown>>;

export interface UiScenario {
  title: string;
  prepare(workspace: Workspace): Promise<void>;
  createSteps(page: Page): Steps;
}

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  /** The duration is in microseconds. */
  dur?: number;
  args?: { name?: string };
}

/** Returns the duration of the longest task on the page's main thread during `work`, in milliseconds. */
async function measureLongestTask(browser: Browser, page: Page, work: () => Promise<unknown>): Promise<number> {
  await browser.startTracing(page, { categories: ['disabled-by-default-devtools.timeline'] });
  await work();
  await page.waitForTimeout(500);
  const events: TraceEvent[] = JSON.parse((await browser.stopTracing()).toString()).traceEvents;
  const threads = new Set(
    events.filter(({ args }) => args?.name === 'CrRendererMain').map(({ pid, tid }) => `${pid} ${tid}`),
  );
  const tasks = events.filter(({ name, pid, tid }) => name === 'RunTask' && threads.has(`${pid} ${tid}`));
  if (tasks.length === 0) throw new Error('The trace holds no task of the page.');
  return tasks.reduce((most, task) => Math.max(most, task.dur ?? 0), 0) / 1000;
}

/** Runs a scenario in Chromium on a real engine and VM, and returns the longest stall of each step. */
export async function measureStalls(scenario: UiScenario, workspace: Workspace): Promise<ResultRow[]> {
  const { env, resources } = workspace;
  await scenario.prepare(workspace);

  const server = spawn(process.execPath, [CLI, '--json', 'serve'], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  resources.defer(() => void server.kill());
  const [line] = await once(createInterface(server.stdout), 'line');
  const browser = await chromium.launch(config.use?.launchOptions);
  resources.defer(() => browser.close());
  const page = await browser.newPage({ viewport: config.use?.viewport });
  page.setDefaultTimeout(300_000);
  await page.goto(JSON.parse(line).url);
  await page.getByRole('navigation').waitFor();

  const rows: ResultRow[] = [];
  for (const [what, work] of Object.entries(scenario.createSteps(page)))
    rows.push(
      absoluteRow(`${scenario.title}: ${what}`, 'ms', [await measureLongestTask(browser, page, work)], MAX_STALL_MS),
    );
  return rows;
}
