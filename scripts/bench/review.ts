import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Locator, Page } from '@playwright/test';
import type { Steps, UiScenario } from './stalls.ts';
import type { Workspace } from './workspace.ts';

const FILES = 5000;
const LINES = 20_000;

const EDIT_SCRIPT = `
import os
for n in range(${FILES - 2}):
    os.makedirs(f'src/part{n // 50:03}', exist_ok=True)
    open(f'src/part{n // 50:03}/file{n:04}.ts', 'w').write(''.join(f'export const v{i} = f("{n}", {i});\\n' for i in range(12)))
for name in ('a-long.ts', 'b-table.csv'):
    text = open(name).read()
    open(name, 'w').write(text.replace('before', 'after'))
`;

async function prepare({ base, cli }: Workspace): Promise<void> {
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
  const { task } = JSON.parse(await cli('--json', 'new', '--folder', folder));
  await cli('exec', task, '--', 'python3', '-c', EDIT_SCRIPT);
}

function createSteps(page: Page): Steps {
  const button = (name: string): Locator => page.locator(`button[aria-label="${name}"]`);
  const file = (name: string): Locator => page.locator(`article[data-name="${name}"]`);
  const [tree, filter] = [page.locator('.file-tree'), page.locator('input[type=search]').last()];

  /** Scrolls with the wheel, and then jumps to the end in steps, as dragging the scroll bar would. */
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

export const reviewScenario: UiScenario = {
  title: `Stall in a review of ${FILES} files`,
  prepare,
  createSteps,
};
