import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { isolateAccount } from '../support/login.ts';
import { bash, startModel } from '../support/model.ts';
import { createWorld, isAlive, until, writeFiles } from '../support/world.ts';
import { startDisplay } from './desktop.ts';
import { APP_ARGUMENTS, ELECTRON, launchApp, NO_ELECTRON } from './electron.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, openSettings, region, row } from './screen.ts';

/** A bare display has no tray and shows no notification, so these are observed where the shell hands them to Electron. */
function observeDesktop({ dialog, Notification, Tray }) {
  Object.assign(globalThis, { notes: [], asked: [], answer: 0 });
  const { setContextMenu } = Tray.prototype;
  Tray.prototype.setContextMenu = function (menu) {
    globalThis.trayMenu = menu;
    setContextMenu.call(this, menu);
  };
  Notification.isSupported = () => true;
  Notification.prototype.show = function () {
    globalThis.notes.push(this.title);
  };
  dialog.showMessageBox = async (_window, { message, detail }) => {
    globalThis.asked.push(`${message} ${detail}`);
    return { response: globalThis.answer };
  };
}

test('on a desktop: file dialogs, the tray, closing, Quit, and a start at login', async () => {
  test.skip(!ELECTRON, NO_ELECTRON);
  await using resources = new AsyncDisposableStack();
  const display = resources.adopt(await startDisplay(), ({ stop }) => stop());
  const model = resources.adopt(await startModel(), ({ stop }) => stop());
  const world = resources.use(createWorld({ ...model.env, ...display.env }));
  const account = isolateAccount(world, { 'xdg-open': '#!/bin/sh\ncat "$1" > "$HOME/opened"\n' });
  const read = (path) => existsSync(path) && readFileSync(path, 'utf8');
  const launch = async (...more) => resources.adopt(await launchApp(world.env, ...more), ({ kill }) => kill());
  let { app, shell, inShell } = await launch();
  const page = await app.firstWindow();
  await inShell(observeDesktop);
  const isVisible = () => inShell(({ BrowserWindow }) => BrowserWindow.getAllWindows()[0].isVisible());
  const closeWindow = () => inShell(({ BrowserWindow }) => BrowserWindow.getAllWindows()[0].close());
  const trayLabels = () => inShell(() => globalThis.trayMenu?.items.map(({ label }) => label).filter(Boolean));
  const chooseInTray = (start) =>
    inShell((_electron, text) => globalThis.trayMenu.items.find(({ label }) => label.startsWith(text)).click(), start);
  const folder = world.folder('invoices', { 'a.txt': 'a' });

  await test.step("the system's picker and a drop give a new task a folder, and a drop gives a schedule two", async () => {
    await button(page, 'Choose folder').click();
    await display.answerFileDialog('Choose a folder', folder);
    await expect(page.getByText(folder, { exact: true })).toBeVisible();
    const session = await page.context().newCDPSession(page);
    async function drop(...names) {
      const data = { items: [], files: names.map((name) => world.folder(name)), dragOperationsMask: 1 };
      for (const type of ['dragEnter', 'dragOver', 'drop'])
        await session.send('Input.dispatchDragEvent', { type, x: 500, y: 300, data });
      for (const path of data.files) await expect(page.getByText(path, { exact: true })).toBeVisible();
    }
    await drop('dropped');
    await button(page, 'Schedules').click();
    await button(page, 'New schedule').click();
    await drop('paid', 'unpaid');
    await button(page, 'Discard').click();
  });

  await world.cli('models', 'use', 'compatible/mock', '--url', model.url, '--no-test');
  const options = ['--folder', folder, '--isolation', 'fence', '--mode', 'ask'];
  const { task } = await world.cli('run', ...options, 'Add them up');

  await test.step("a result is saved through the system's dialog, and opened by the system's opener", async () => {
    await world.sh(task, 'echo Totals > report.txt');
    await page.getByRole('navigation').getByText('Add them up').click();
    const report = row(region(page, 'Changes'), 'report.txt');
    const copy = join(world.base, 'copy.txt');
    await button(report, 'Save a copy…').click();
    await display.answerFileDialog('Save a copy', copy);
    await expect(report).toContainText(`Saved as ${copy}`);
    await button(report, 'Open this file made in the sandbox').click();
    await expect.poll(() => [copy, join(account, 'opened')].map(read)).toEqual(['Totals\n', 'Totals\n']);
    await world.cli('discard', task);
  });

  await test.step('Settings switches start at login on, for the engine and the app', async () => {
    await openSettings(page, 'Window');
    await button(page, 'Start at login').click();
    await expect(region(page, 'Start at login')).toContainText(/is on.*without the window.*\.service.*\.desktop/);
    await captureScreenshots(page, 'start-at-login');
  });

  await test.step('closing hides the window and says so once, and starting the app again brings it back', async () => {
    await closeWindow();
    expect(await isVisible()).toBe(false);
    const again = spawn(ELECTRON, APP_ARGUMENTS, { env: world.env, stdio: 'ignore' });
    expect(await once(again, 'exit')).toEqual([0, null]);
    await expect.poll(isVisible).toBe(true);
    await closeWindow();
    expect(await inShell(() => globalThis.notes)).toEqual(['Guesthouse keeps running']);
  });

  await test.step('work goes on behind the tray, which counts what waits and leads to the inbox', async () => {
    model.script('Ask me', bash('echo hello'));
    await world.cli('send', task, 'Ask me', '--detach');
    await expect.poll(trayLabels).toEqual(['Open Guesthouse', 'Inbox (1)', 'Quit']);
    await expect.poll(() => inShell(() => globalThis.notes)).toContain('Add them up');
    await chooseInTray('Inbox');
    await expect(page.getByRole('heading', { name: 'Inbox', exact: true })).toBeVisible();
    expect(await isVisible()).toBe(true);
  });

  await test.step('Quit asks about a schedule, then stops the engine in a way that the service does not undo', async () => {
    await world.cli('schedules', 'add', '--cron', '0 9 29 2 *', ...options, 'Leap day');
    const { pid } = await world.cli('engine', 'status');
    await chooseInTray('Quit');
    await expect
      .poll(() => inShell(() => globalThis.asked))
      .toEqual([expect.stringMatching(/^Quitting stops 1 schedule\. .*Leap day.*open Guesthouse or next log in/)]);
    expect([shell.pid, pid].map(isAlive)).toEqual([true, true]);
    await inShell(() => Object.assign(globalThis, { answer: 1 }) && null);
    await chooseInTray('Quit');
    await until(() => ![shell.pid, pid].some(isAlive));
    await expect.poll(() => read(join(account, 'status'))).toBe('0\n');
  });

  await test.step('at login the window stays hidden, undoes no stop, and ends on a signal without asking', async () => {
    const bounds = { version: 1, bounds: { x: 0, y: 0, width: 940, height: 640 }, maximized: true };
    writeFiles(world.home, { 'window/bounds.json': JSON.stringify(bounds) });
    ({ app, shell, inShell } = await launch(`--login=${world.home}`));
    const hidden = await app.firstWindow();
    await expect.poll(() => hidden.title()).toBe('(1) Guesthouse');
    expect(await isVisible()).toBe(false);
    await world.cli('engine', 'stop');
    await expect(hidden.getByText('The engine was stopped.')).toBeAttached();
    await world.cli('autostart', 'off');
    const { pid } = await world.cli('engine', 'status');
    shell.kill('SIGTERM');
    await until(() => ![shell.pid, pid].some(isAlive));
  });
});
