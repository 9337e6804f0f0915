import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from '@playwright/test';
import { createRepository, FIXED, REQUEST, scriptFix, TEST_COMMAND, testsPass } from '../support/failing-test.ts';
import { bash, KEY, startModel } from '../support/model.ts';
import { createWorld, filesIn, isAlive, writeFiles } from '../support/world.ts';
import { ELECTRON, launchApp, NO_ELECTRON } from './electron.ts';
import { test as base, watchErrors } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  cards,
  chooseMode,
  dialog,
  enterPath,
  region,
  row,
  sendChatMessage,
} from './screen.ts';

/** The `fresh` fixture is a first start, with no key stored or in the environment. */
const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  fresh: async ({}, use) => {
    const model = await startModel();
    const world = createWorld({ ANTHROPIC_BASE_URL: model.env.ANTHROPIC_BASE_URL });
    scriptFix(model);
    await use({ model, world, folder: createRepository(world) });
    await world.dispose();
    await model.stop();
  },
});

async function approveCommand(page) {
  const command = card(page, 'Run a command');
  await expect(region(command, 'command')).toHaveText(TEST_COMMAND);
  await button(command, 'Approve').click();
}

async function doTheJob(page, folder, { pickFolder, enterModel }) {
  const expectNoErrors = watchErrors(page);
  const before = filesIn(folder);
  expect(testsPass(folder)).toBe(false);
  const [chat, changes, terminal] = ['Chat', 'Changes', 'Terminal'].map((name) => region(page, name));

  await expect(page.getByRole('listitem', { name: 'This computer' })).toContainText('This computer is ready');
  await captureScreenshots(page, 'first-start');
  await pickFolder();
  await expect(page.getByText(folder, { exact: true })).toBeVisible();
  await button(page, 'Choose model').click();
  await enterModel(page.getByRole('dialog'));
  await captureScreenshots(page, 'model');
  await button(page, 'Save').click();
  await button(page, 'Change model').waitFor();
  await chooseMode(page, /^Change mode:/, 'Ask first');
  await page.getByLabel('Request').fill(REQUEST);
  await captureScreenshots(page, 'new-task');
  await button(page, 'Start').click();

  await cards(page).waitFor();
  await captureScreenshots(page, 'command-card');
  await approveCommand(page);
  const edit = card(page, 'Edit a file');
  await expect(region(edit, 'path')).toHaveText('src/total.js');
  await expect(edit.locator('.added')).toContainText('sum + price');
  await captureScreenshots(page, 'edit-card');
  await button(edit, 'Exact arguments').click();
  await expect(region(edit, 'old_text')).toHaveText('sum - price');
  await expect(region(edit, 'new_text')).toHaveText('sum + price');
  await button(edit, 'Approve').click();
  await approveCommand(page);

  await expect(chat.locator('strong', { hasText: 'the test passes' })).toBeVisible();
  await expect(button(page, 'Stop')).toBeHidden();
  const lastRun = row(chat, `Run ${TEST_COMMAND}`).last();
  await lastRun.getByRole('button').click();
  await expect(region(lastRun, 'Output')).toContainText('pass 1');
  await lastRun.getByRole('button').click();
  await expect(region(page, 'Protection')).toContainText(/QEMU.*Network by approval/);

  await button(page, 'Terminal').click();
  await expect(terminal.getByRole('textbox')).toBeFocused();
  await expect(terminal).toContainText('$');
  await page.keyboard.type('cat src/total.js\n');
  await expect(terminal).toContainText('sum + price');

  await expect(changes).toContainText('Nothing in your folder has changed yet. Review 1 change.');
  await expect(row(changes, 'src/total.js').locator('.removed')).toContainText('sum - price');
  await expect(row(changes, 'src/total.js').locator('.added')).toContainText('sum + price');
  await expect(row(changes, 'src/total.js').locator('.added .code-keyword')).toHaveText('return');
  await expect(card(page, '1 change to review')).toBeVisible();
  await captureScreenshots(page, 'review');
  expect(filesIn(folder)).toEqual(before);

  await button(changes, 'Apply all').click();
  await expect(changes).toContainText('Applied 1 change to your folder.');
  await expect(cards(page)).toHaveCount(0);
  await captureScreenshots(page, 'applied');
  await expect.poll(() => filesIn(folder)).toEqual({ ...before, 'src/total.js': FIXED });
  expect(testsPass(folder)).toBe(true);
  expectNoErrors();
}

test('in a browser, the agent fixes a failing test and the user applies the fix', async ({ page, fresh }) => {
  const { model, world, folder } = fresh;
  const server = await world.serve();
  await page.goto(server.url);
  await doTheJob(page, folder, {
    async pickFolder() {
      await button(page, 'Choose folder').click();
      await enterPath(page, world.base);
      await page.getByLabel('Path').press('Enter');
      await button(page, 'checkout').click();
      await expect(button(page, 'src')).toBeVisible();
      await captureScreenshots(page, 'folder');
      await button(page, 'Use this folder').click();
    },
    async enterModel(dialog) {
      await dialog.getByLabel('OpenAI-compatible server').check();
      await dialog.getByLabel('Server address').fill(model.url);
      await dialog.getByLabel('Model name').fill('local-coder');
      await dialog.getByLabel('API key').fill(KEY);
    },
  });

  await test.step('the token leaves the address, and a reload keeps the task and the draft', async () => {
    expect(page.url()).not.toContain('token');
    await page.getByLabel('Message').fill('Half a thought');
    await page.reload();
    await expect(region(page, 'Chat')).toContainText('the test passes');
    await expect(page.getByLabel('Message')).toHaveValue('Half a thought');
  });

  await test.step('without the engine, the page says so and a failed send keeps the draft', async () => {
    await world.cli('engine', 'stop');
    await expect(page.getByText('Connection lost.')).toBeVisible();
    await page.getByLabel('Message').press('Enter');
    await expect(page.getByText('Try again in a moment.')).toBeVisible();
    await expect(page.getByLabel('Message')).toHaveValue('Half a thought');
    await captureScreenshots(page, 'offline');
  });
  server.stop();
});

test('in a confined Electron window, the same job runs, survives a crash, and ends on quit', async ({ fresh }) => {
  test.skip(!ELECTRON, NO_ELECTRON);
  const { model, world, folder } = fresh;
  const opened = writeFiles(join(world.home, 'opened'), { 'result-old/report.txt': 'From an earlier launch.' });
  const { app, shell, inShell, kill } = await launchApp(world.env);

  try {
    const page = await app.firstWindow();
    // Otherwise the spinners are drawn in software for as long as the VM boots.
    await page.emulateMedia({ reducedMotion: 'reduce' });
    await doTheJob(page, folder, {
      async pickFolder() {
        await inShell(({ dialog }, path) => {
          dialog.showOpenDialog = async () => ({ canceled: false, filePaths: [path] });
        }, folder);
        await button(page, 'Choose folder').click();
      },
      async enterModel(dialog) {
        await dialog.getByLabel('Anthropic').check();
        await dialog.getByLabel('Model name').fill('claude-sonnet-4-5');
        await dialog.getByLabel('API key').fill(KEY);
      },
    });

    await test.step('the page has no Node, runs no inline script and opens no window', async () => {
      expect(await page.evaluate(() => [typeof require, typeof process, Object.keys(window.guesthouse)])).toEqual([
        'undefined',
        'undefined',
        [
          'desktop',
          'connect',
          'send',
          'backupOnOffer',
          'restoreBackup',
          'pickFolder',
          'saveResult',
          'openResult',
          'openPullRequest',
          'openLink',
          'terminalMenu',
          'openPreview',
        ],
      ]);
      expect(
        await inShell(({ BrowserWindow }) => BrowserWindow.getAllWindows()[0].webContents.getLastWebPreferences()),
      ).toMatchObject({ sandbox: true, contextIsolation: true, nodeIntegration: false });
      const inline = await page.evaluate(
        () =>
          new Promise((resolve) => {
            window.ran = () => resolve('ran');
            document.addEventListener('securitypolicyviolation', (event) => resolve(`blocked ${event.blockedURI}`));
            document.head.append(Object.assign(document.createElement('script'), { textContent: 'ran()' }));
          }),
      );
      expect(inline).toBe('blocked inline');
      expect(await page.evaluate(() => window.open('about:blank'))).toBeNull();
    });

    await test.step('a waiting card comes back after the engine is killed, and still carries the turn on', async () => {
      model.script('Leave a note', bash('echo kept > note.txt'), 'The note is written.');
      await sendChatMessage(page, 'Leave a note');
      const waiting = card(page, 'echo kept > note.txt');
      await waiting.waitFor();
      const [before] = await world.cli('approvals');
      await world.crash();
      await expect(region(page, 'Terminal')).toContainText('The shell ended when the connection was lost.');
      await expect(page.getByText('Connection lost.')).toBeHidden();
      await expect(waiting).toContainText(before.fingerprint.slice(0, 8));
      await button(waiting, 'Approve').click();
      await expect(region(page, 'Chat')).toContainText('The note is written.');
      // This card pushes the changes down, which disarms their buttons.
      await card(page, '1 change to review').waitFor();
      await button(page, 'Apply all').click();
      await expect(cards(page)).toHaveCount(0);
      await expect.poll(() => filesIn(folder)['note.txt']).toBe('kept\n');
    });

    await test.step('a result is saved without being applied, and never over a file', async () => {
      const [{ id: task }] = await world.cli('tasks');
      await world.sh(task, `echo Totals > report.txt; echo '<html>' | tee page.html > fake.pdf`);
      const report = row(region(page, 'Changes'), 'report.txt');
      const path = join(world.base, 'saved.txt');
      await inShell(({ dialog }, filePath) => {
        dialog.showSaveDialog = async () => ({ canceled: false, filePath });
      }, path);
      await button(report, 'Save a copy…').click();
      await expect(report).toContainText(`Saved as ${path}`);
      expect(readFileSync(path, 'utf8')).toBe('Totals\n');
      writeFiles(world.base, { 'saved.txt': 'Mine' });
      await button(report, 'Save a copy…').click();
      await expect(report.getByRole('alert')).toContainText('never replaces a file');
      expect(readFileSync(path, 'utf8')).toBe('Mine');
      expect(existsSync(join(folder, 'report.txt'))).toBe(false);
    });

    await test.step('only a passive document is opened, from a private folder that each launch clears', async () => {
      const [{ id: task }] = await world.cli('tasks');
      const [report, fake, html] = ['report.txt', 'fake.pdf', 'page.html'].map((name) => row(page, name));
      await inShell(({ shell }) => {
        globalThis.handedOver = [];
        shell.openPath = async (path) => {
          globalThis.handedOver.push(path);
          return '';
        };
      });
      await expect(button(html, /^Open/)).toHaveCount(0);
      const refusal = await page.evaluate((id) => window.guesthouse.openResult(id, 'page.html'), task);
      expect(refusal.problem).toContain('not opened');
      await button(fake, 'Open this file made in the sandbox').click();
      await expect(fake.getByRole('alert')).toContainText('not those of a .pdf file');
      await button(report, 'Open this file made in the sandbox').click();
      await expect(report).toContainText('Opened a temporary');
      await captureScreenshots(page, 'open');
      const paths = await inShell(() => globalThis.handedOver);
      expect(paths).toEqual(readdirSync(opened).map((name) => join(opened, name, 'report.txt')));
      expect(readFileSync(paths[0], 'utf8')).toBe('Totals\n');
      expect([dirname(paths[0]), paths[0]].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o400]);
    });

    await test.step('a decision that waits behind another window raises the badge and one notification', async () => {
      const [{ id: task }] = await world.cli('tasks');
      await inShell(({ app, BrowserWindow, Notification }) => {
        globalThis.told = { notes: [] };
        BrowserWindow.getAllWindows()[0].isFocused = () => false;
        app.setBadgeCount = (count) => Object.assign(globalThis.told, { count });
        Notification.prototype.show = function () {
          globalThis.told.notes.push(`${this.title}: ${this.body}`);
        };
      });
      await world.cli('discard', task);
      model.script('Ask me', bash('echo private'));
      await world.cli('send', task, 'Ask me', '--detach');
      await expect
        .poll(() => inShell(() => globalThis.told))
        .toEqual({ count: 1, notes: [`${REQUEST}: Waiting for you: Run a command`] });
    });

    await test.step('the menus run commands, the theme can be chosen, and a dropped folder is proposed', async () => {
      const choose = (id) => inShell(({ Menu }, item) => Menu.getApplicationMenu().getMenuItemById(item).click(), id);
      await choose('stop');
      await expect(cards(page)).toHaveCount(0);
      // The turn outlasts its card, and quitting would ask about it.
      await expect(button(page, 'Stop')).toBeHidden();
      const session = await page.context().newCDPSession(page);
      const data = { items: [], files: [world.folder('dropped', { 'a.txt': 'a' })], dragOperationsMask: 1 };
      for (const type of ['dragEnter', 'dragOver', 'drop'])
        await session.send('Input.dispatchDragEvent', { type, x: 500, y: 300, data });
      await expect(dialog(page, 'Connect this folder?')).toContainText(data.files[0]);
      await button(page, 'Cancel').click();
      await button(page, 'Done').click();
      await choose('settings');
      await page.getByRole('tab', { name: 'Window' }).click();
      await page.getByLabel('Dark', { exact: true }).check();
      await expect.poll(() => inShell(({ nativeTheme }) => nativeTheme.shouldUseDarkColors)).toBe(true);
    });

    await test.step('the audit log exports to a file', async () => {
      const file = join(world.base, 'audit.jsonl');
      await inShell(({ session }, path) => {
        session.defaultSession.once('will-download', (_event, item) => item.setSavePath(path));
      }, file);
      await button(page, 'Audit log').click();
      await button(page, 'Export').click();
      await expect(() => expect(readFileSync(file, 'utf8')).toContain('echo kept')).toPass({ timeout: 20_000 });
    });

    await test.step('quitting ends the app, the engine and the VM', async () => {
      const { pid, vms } = await world.cli('engine', 'status');
      expect(vms).toHaveLength(1);
      const closed = app.waitForEvent('close');
      await inShell(({ app }) => app.quit());
      await closed;
      await expect.poll(() => [shell.pid, pid, vms[0].pid].filter(isAlive)).toEqual([]);
    });
  } finally {
    await kill();
  }
});
