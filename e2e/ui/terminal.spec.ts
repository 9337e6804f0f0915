import { expect } from '@playwright/test';
import { call } from '../support/model.ts';
import { ELECTRON, launchApp, NO_ELECTRON } from './electron.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, card, composer, dialog, region, sendChatMessage } from './screen.ts';

const dock = (page) => region(page, 'Terminal');
const screen = (page) => dock(page).getByRole('tabpanel').locator('.xterm-rows');
const tabs = (page) => dock(page).getByRole('tab');
/** A program prints the word whole only when it runs, and not when its command is echoed. */
const linkTo = (address) => `printf '\\e]8;;${address}\\aman''ual\\e]8;;\\a\\n'`;

async function run(page, command, answer) {
  await page.keyboard.insertText(command);
  await page.keyboard.press('Enter');
  await expect(screen(page)).toContainText(answer);
}

/** Points at the start of the last row that begins with `text`. */
async function pointAt(page, text) {
  const row = screen(page).locator('> div', { hasText: new RegExp(`^${text}`) });
  const { x, y, height } = await row.last().boundingBox();
  await page.mouse.move(x + 10, y + height / 2, { steps: 3 });
}

async function clickLink(page, text, address) {
  const shown = dock(page).getByRole('tabpanel').locator('.terminal-screen');
  // The rows move when a tab that has come back is fitted to its pane, and a link is looked for only as the pointer moves.
  await expect(async () => {
    await screen(page).locator('> div').first().hover({ force: true });
    await pointAt(page, text);
    await expect(shown).toHaveAttribute('title', address, { timeout: 2000 });
  }).toPass({ timeout: 60_000 });
  await page.mouse.down();
  await page.mouse.up();
}

async function closeTerminals({ scenario: { peer, task } }) {
  for (const { number } of (await peer.call('task/read', { task })).task.terminals)
    await peer.call('terminal/close', { task, terminal: number });
}

test('tabs come back after a reload, with colours, links, a searchable scrollback and vim', async ({ app }) => {
  await button(app, 'Terminal').click();
  await expect(screen(app)).toContainText('$');
  const colour = `printf '\\e[38;2;200;0;0m日本語😀\\e[0m\\n'`;
  await run(
    app,
    `seq -f 'row %g.' 300; ${colour}; ${linkTo('https://docs.test/real')}; echo http://localhost:1/`,
    'manual',
  );
  await button(app, 'New terminal').dblclick({ delay: 50 });
  await expect(tabs(app)).toHaveCount(2);
  await expect(screen(app)).not.toContainText('manual');
  await expect(dock(app).getByRole('tabpanel').getByRole('textbox')).toBeFocused();
  await run(app, `printf '%s\\n' one two thre{e,} | head -3 >/tmp/plan; vim /tmp/plan`, 'three');

  await app.addInitScript(() =>
    addEventListener('focusin', ({ target }) => {
      if (target.closest('.prompt-box')) window.hasFocusedMessage = true;
    }),
  );
  await app.reload();
  await expect(screen(app)).toContainText(/one\s*two\s*three\s*~/);
  await expect(tabs(app).last()).toContainText('vim');
  await expect(dock(app).getByRole('tabpanel').getByRole('textbox')).toBeFocused();
  await captureScreenshots(app, 'terminal-vim');
  await button(app, /^Close terminal/)
    .last()
    .click();
  await button(dialog(app, 'Close this terminal?'), 'Close terminal').click();
  await expect(tabs(app)).toHaveCount(1);
  await expect(screen(app).getByText('日').last()).toHaveCSS('color', 'rgb(200, 0, 0)');

  await test.step('a link asks first, and shows where it leads', async () => {
    await app.evaluate(() => {
      window.opened = [];
      window.open = (address) => void window.opened.push(address);
    });
    await clickLink(app, 'http://localhost', 'http://localhost:1/');
    await expect(app.getByRole('dialog')).toContainText('your own computer, not the sandbox');
    await button(app.getByRole('dialog'), 'Cancel').click();
    await clickLink(app, 'manual', 'https://docs.test/real');
    const question = dialog(app, 'Open docs.test in your browser?');
    await expect(region(question, 'Address')).toHaveText('https://docs.test/real');
    await captureScreenshots(app, 'terminal-link');
    await button(question, 'Open').click();
    expect(await app.evaluate(() => window.opened)).toEqual(['https://docs.test/real']);
  });

  await test.step('a search reaches what has scrolled away', async () => {
    await tabs(app).first().click();
    await app.keyboard.press('Control+Shift+F');
    await app.getByLabel('Find in the terminal').fill('row 7');
    await expect(dock(app)).toContainText('11 of 11');
    await expect(screen(app)).toContainText('row 79.');
    await app.keyboard.press('Enter');
    await expect(dock(app)).toContainText('10 of 11');
    await captureScreenshots(app, 'terminal-find');
    await app.keyboard.press('Escape');
  });

  await test.step('the app answers during a flood, and Ctrl-C ends it', async () => {
    await run(app, `yes '本😀 é'`, /(本😀 é\s*){5}/);
    await button(app, 'Folders').click();
    await button(app.getByRole('dialog'), 'Close').click();
    await tabs(app).first().click();
    await app.keyboard.press('Control+c');
    await expect(screen(app)).toContainText('$');
    await run(app, 'exit 2', 'exit');
    await expect(dock(app)).toContainText('The shell ended with status 2.');
    await captureScreenshots(app, 'terminal-ended');
    expect(await app.evaluate(() => window.hasFocusedMessage)).toBeUndefined();
  });

  await test.step('the message box has the focus after a reload only when it had it before', async () => {
    await composer(app).click();
    await app.reload();
    await expect(dock(app)).toContainText('The shell ended');
    await expect(composer(app)).toBeFocused();
  });
});

test('keys for a terminal miss the message box while it opens, as a turn ends, and when its task goes', async ({
  app,
  scenario,
}) => {
  const { task } = await scenario.world.cli('run', '--isolation', 'fence', '--model', 'compatible/mock', 'Log in');
  await app.getByRole('navigation').getByText('Log in').click();
  await expect(composer(app)).toBeFocused();
  await app.keyboard.press('Control+`');
  await app.keyboard.type('hunter2');
  const keys = dock(app).getByRole('tabpanel').getByRole('textbox');
  await expect(keys).toBeFocused();
  await expect(composer(app)).toHaveValue('');

  scenario.model.script('Ask me', call('ask_user', { question: 'Which account?' }), 'Thank you.');
  await scenario.peer.call('task/send', { task, prompt: 'Ask me' });
  await expect(card(app, 'Which account?')).toBeVisible();
  const [{ id, fingerprint }] = await scenario.peer.call('approval/list', { task });
  await scenario.peer.call('approval/decide', { id, fingerprint, decision: 'approve' });
  await expect(region(app, 'Chat')).toContainText('Thank you.');
  await expect(keys).toBeFocused();

  await scenario.peer.call('task/remove', { task, yes: true });
  const request = app.locator('.prompt-box textarea');
  await expect(button(app, 'Start')).toBeVisible();
  await app.keyboard.type('hunter2');
  await expect(request).toHaveValue('');
  await scenario.peer.call('trash/empty', { yes: true });
});

test('a job is asked about as one, shows its output, and is stopped by the user', async ({ app, scenario }) => {
  const command = `printf '\\e[32mready\\e[0m on <b>%s</b>\\n' 3000; python3 -m http.server 3000 & sleep 600`;
  scenario.model.script('Start the server', call('bash', { command, background: true }), 'It is up.');
  await sendChatMessage(app, 'Start the server');
  await button(card(app, 'Run a command in the background'), 'Approve').click();
  await expect(region(app, 'Chat')).toContainText('It is up.');
  await button(app, '1 job running').click();
  await captureScreenshots(app, 'jobs');
  await button(dock(app), /sleep 600/).click();
  await expect(region(app, 'Job output')).toContainText('ready on <b>3000</b>');
  await captureScreenshots(app, 'job');
  await button(app, 'Preview port 3000').waitFor();
  await button(app, /^Stop job/).click();
  await expect(region(app, 'Previews')).toBeHidden();
  await expect(region(app, 'Job output')).toContainText('was stopped. The user asked for that.');
  await expect(button(app, 'No job running')).toBeVisible();
});

test('in the Electron window only the user copies, pastes and opens links, and quitting asks', async ({ scenario }) => {
  test.skip(!ELECTRON, NO_ELECTRON);
  const { app, inShell, kill } = await launchApp(scenario.world.env);
  const clipboard = () => inShell(({ clipboard }) => clipboard.readText());
  const copy = (text) => inShell(({ clipboard }, value) => clipboard.writeText(value), text);
  const asked = () => inShell(() => globalThis.asked);

  try {
    const page = await app.firstWindow();
    // The system's own menus and dialogs are out of a test's reach, so these stand for the user.
    await inShell(({ dialog, Menu, shell }) => {
      Object.assign(globalThis, { asked: [], answer: 0 });
      Menu.prototype.popup = function () {
        this.items.find(({ label }) => label === globalThis.choice).click();
      };
      dialog.showMessageBox = async (_window, { message }) => {
        globalThis.asked.push(message);
        return { response: globalThis.answer };
      };
      shell.openExternal = async (address) => void globalThis.asked.push(`opened ${address}`);
    });
    const choose = async (label) => {
      await inShell((_electron, choice) => Object.assign(globalThis, { choice }) && null, label);
      await page.mouse.down({ button: 'right' });
      await page.mouse.up({ button: 'right' });
    };
    await page.getByRole('navigation').getByText('Tidy up my notes').click();
    await button(page, 'Terminal').click();
    await expect(screen(page)).toContainText('$');

    await copy('mine');
    await run(page, `printf '\\e]52;c;c2VjcmV0\\a\\e]52;c;?\\a'; ${linkTo('https://docs.test/')}`, 'manual');
    expect(await clipboard()).toBe('mine');
    expect(await page.evaluate(() => navigator.clipboard.readText().catch(({ name }) => name))).toBe('NotAllowedError');

    await clickLink(page, 'manual', 'https://docs.test/');
    await expect.poll(asked).toEqual(['Open docs.test in your browser?']);
    await inShell(() => Object.assign(globalThis, { asked: [], answer: 1 }) && null);
    await page.evaluate(() => window.guesthouse.openLink('https://docs.test/'));
    expect(await page.evaluate(() => window.guesthouse.openLink('file:///').catch(String))).toContain('Only an http');
    expect(await asked()).toEqual(['Open docs.test in your browser?', 'opened https://docs.test/']);

    await run(page, 'clear; echo word$((1 + 1))', 'word2');
    await pointAt(page, 'word2');
    for (const clickCount of [1, 2]) {
      await page.mouse.down({ clickCount });
      await page.mouse.up({ clickCount });
    }
    await page.keyboard.press('Control+Shift+C');
    await expect.poll(clipboard).toBe('word2');
    await copy('mine');
    await choose('Copy');
    await expect.poll(clipboard).toBe('word2');

    await run(page, `clear; printf '\\e[?2004h'; echo pas''te; cat -v`, 'paste');
    await copy('one\x1b[201~日本');
    await page.keyboard.press('Control+Shift+V');
    await expect(screen(page)).toContainText('^[[200~one[201~日本^[[201~');
    await copy('two');
    await choose('Paste');
    await expect(screen(page)).toContainText('^[[200~one[201~日本^[[201~^[[200~two^[[201~');
    await captureScreenshots(page, 'terminal');

    await closeTerminals({ scenario });
    await scenario.world.sh(scenario.task, 'sleep 600 >/dev/null 2>&1 &');
    await inShell(({ app }) => {
      Object.assign(globalThis, { asked: [], answer: 0 });
      app.quit();
    });
    await expect.poll(asked).toEqual(['Quitting stops 1 job.']);
    await scenario.world.cli(
      'jobs',
      'stop',
      scenario.task,
      String((await scenario.world.cli('jobs', scenario.task)).at(-1).number),
    );
  } finally {
    await kill();
  }
});
