import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';

const AXE = new URL(import.meta.resolve('axe-core/axe.min.js'));

export const MIN_WINDOW_SIZE = { width: 900, height: 600 };

export const button = (scope, name) => scope.getByRole('button', { name, exact: typeof name === 'string' });
export const region = (scope, name) => scope.getByRole('region', { name, exact: true });
export const cards = (page) => region(page, 'Approvals').getByRole('article');
export const card = (page, text) => cards(page).filter({ hasText: text });
export const row = (scope, name) => scope.getByRole('article', { name, exact: typeof name === 'string' });
export const composer = (page) => page.getByRole('textbox', { name: 'Message' });

export async function sendChatMessage(page, text) {
  await composer(page).fill(text);
  await composer(page).press('Enter');
}

export const dialog = (page, name) => page.getByRole('dialog', { name, exact: true });

/**
 * Types a path, and tries again if needed. The chooser's first listing also sets this field, and if that happens
 * between selecting and typing, the two paths are joined.
 */
export async function enterPath(scope, path) {
  const field = scope.getByLabel('Path');
  await expect(async () => {
    await field.fill(path);
    expect(await field.inputValue()).toBe(path);
  }).toPass({ timeout: 60_000 });
}

/** Presses `opener`, and gives the browser's folder chooser a path. */
export async function chooseFolder(page, opener, path) {
  await button(page, opener).click();
  const chooser = dialog(page, 'Choose a folder');
  await enterPath(chooser, path);
  await button(chooser, 'Use this folder').click();
  await chooser.waitFor({ state: 'detached' });
}

/** Simulates the user coming back from editing their files in another window. */
export const returnToWindow = (page) => page.evaluate(() => window.dispatchEvent(new Event('focus')));

export async function chooseMode(page, opener, label) {
  await button(page, opener).click();
  await button(page.getByRole('dialog'), new RegExp(`^${label}`)).click();
  await page.getByRole('dialog').waitFor({ state: 'detached' });
}

export async function openSettings(page, tab) {
  await button(page, 'Settings').click();
  await page.getByRole('tab', { name: tab }).click();
}

export async function chooseTaskMenuItem(page, item) {
  await button(page, 'More for this task').click();
  await page.getByRole('menuitem', { name: item }).click();
}

/** Lists the serious and critical accessibility violations that axe finds on the page. */
export async function findAccessibilityViolations(page) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(readFileSync(AXE, 'utf8'));
  const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ['violations'] }));
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html, any }) => `${id}: ${html.slice(0, 150)} ${any[0]?.message ?? ''}`));
}

/** If GUESTHOUSE_TEST_PICTURES names a folder, saves screenshots there in both themes and two sizes, and runs axe. */
export async function captureScreenshots(page, name) {
  const folder = process.env.GUESTHOUSE_TEST_PICTURES;
  const usual = page.viewportSize();
  if (!folder) return;
  const disarmed = page.locator('.decision-buttons [aria-disabled], .file > header > [aria-disabled]:last-child');
  const save = async (suffix) => {
    await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
    await disarmed.first().waitFor({ state: 'detached' });
    await page.screenshot({ path: join(folder, `${name}-${suffix}.png`) });
  };
  // Electron's window has no viewport to set.
  if (!usual) return void (await save('window'));
  for (const size of [MIN_WINDOW_SIZE, usual]) {
    await page.setViewportSize(size);
    for (const colorScheme of ['dark', 'light']) {
      await page.emulateMedia({ colorScheme });
      await save(`${size.width}-${colorScheme}`);
      if ((size === usual) === (colorScheme === 'light'))
        expect.soft(await findAccessibilityViolations(page), `${name}, ${colorScheme}`).toEqual([]);
    }
  }
}
