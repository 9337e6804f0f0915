import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { bash, call } from '../support/model.ts';
import { png } from '../support/pictures.ts';
import { writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  chooseTaskMenuItem,
  composer,
  dialog,
  findAccessibilityViolations,
  MIN_WINDOW_SIZE,
  openSettings,
  region,
  row,
  sendChatMessage,
} from './screen.ts';

async function downloaded(page, act) {
  const [download] = await Promise.all([page.waitForEvent('download'), act()]);
  return [download.suggestedFilename(), readFileSync(await download.path(), 'utf8')];
}

test('files are pasted and dropped, the agent plans and asks, and its result is saved from the chat', async ({
  app,
  scenario,
}) => {
  const { model, peer, task } = scenario;
  const chat = region(app, 'Chat');
  await peer.call('task/configure', { task, mode: 'sandbox' });
  await composer(app).evaluate(
    (area, picture) => {
      const carrying = (name, bytes) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name));
        return data;
      };
      area.dispatchEvent(new ClipboardEvent('paste', { clipboardData: carrying('shot.png', picture), bubbles: true }));
      for (const name of ['costs.csv', 'wrong.csv'])
        document.body.dispatchEvent(new DragEvent('drop', { dataTransfer: carrying(name, [52, 50]), bubbles: true }));
    },
    [...png(240, 90)],
  );
  await button(app, 'Remove wrong.csv').click();
  await expect(app.getByRole('list', { name: 'Attachments' }).getByRole('listitem')).toHaveCount(2);
  await captureScreenshots(app, 'attachments');

  const plan = (...statuses) =>
    call('plan', {
      steps: ['Read the costs', 'Settle the currency', 'Write the total'].map((text, at) => ({
        text,
        status: statuses[at],
      })),
    });
  model.script(
    'Add up the costs',
    [
      plan('done', 'active', 'pending'),
      call('ask_user', { question: 'Which currency?', options: ['Euros', 'Pounds'] }),
    ],
    (results) => [
      bash(`echo "$(cat ~/attachments/costs*.csv) ${results[1].split(' ').at(-1)}" >/tmp/total.txt`),
      call('offer_file', { path: '/tmp/total.txt' }),
      plan('done', 'done', 'done'),
    ],
    'The total is in the chat.',
  );
  await sendChatMessage(app, 'Add up the costs');
  await expect(chat.getByRole('img', { name: 'What the model was shown' })).toBeVisible();
  await expect(region(app, 'Plan')).toContainText(/Settle the currency.*1 of 3 done/);
  await expect(app).toHaveTitle('(1) Guesthouse');
  await region(app, 'Plan').getByRole('button').click();
  await captureScreenshots(app, 'question');
  expect(await findAccessibilityViolations(app)).toEqual([]);
  await chooseTaskMenuItem(app, 'Archive');
  await expect(app.getByRole('alert')).toContainText('Stop it first');
  await button(app, 'Dismiss').click();
  await chooseTaskMenuItem(app, 'Archive');
  await app.getByRole('alert').waitFor();
  await button(app, 'Settings').click();
  await expect(app.locator('.toast')).toBeHidden();
  await app.getByRole('navigation').getByText('Tidy up my notes').click();
  await button(card(app, 'Which currency?'), 'Pounds').click();
  await expect(row(chat, 'Ask Which currency?')).toContainText('Your answer: Pounds');
  await expect(region(app, 'Plan')).toContainText('3 of 3 done');
  await expect(button(app, 'Stop')).toBeHidden();
  expect(await downloaded(app, () => button(chat, 'Save total.txt').click())).toEqual(['total.txt', '42 Pounds\n']);
  await captureScreenshots(app, 'offered');

  await test.step('an edited request replaces its turn, and keeps its attachments', async () => {
    model.script('Only list them', 'Listed.');
    await button(chat, 'Edit and resend').last().click();
    await app.getByLabel('Edited request').fill('Only list them');
    await captureScreenshots(app, 'resend');
    await button(app, 'Rewind and send').click();
    await expect(chat).toContainText('Listed.');
    await expect(chat).not.toContainText('Add up the costs');
    await expect(chat.getByRole('list', { name: 'Attached' })).toContainText(/shot\.png.*costs\.csv/);
  });
});

test('"@" offers the files that go into the sandbox, and no secret', async ({ app, scenario }) => {
  const folder = scenario.world.folder('letters', { 'old/Dear env.txt': '', 'envelope.txt': '', '.env': 'KEY=1' });
  const { id } = await scenario.peer.call('task/create', { folders: [{ path: folder }] });
  await button(app, 'New task in letters').click();
  const request = app.getByLabel('Request');
  await request.pressSequentially('Read @');
  // The text is inserted in one step, because the list for "en" looks the same but ignores Enter while the next list
  // loads.
  await app.keyboard.insertText('env');
  await expect(app.getByRole('option')).toHaveText(['envelope.txt', 'old/Dear env.txt']);
  await captureScreenshots(app, 'mention');
  await request.press('ArrowDown');
  await request.press('Enter');
  await expect(request).toHaveValue('Read @"old/Dear env.txt" ');
  await scenario.peer.call('task/remove', { task: id });
});

test('tasks are grouped by project, and are searched, renamed, exported, archived, removed and restored', async ({
  app,
  scenario,
}) => {
  const { model, peer, world } = scenario;
  const tasks = app.getByRole('navigation');
  model.script('Plan the trip', 'Take the night train to Zürich. ![map](http://127.0.0.1/map)');
  const folder = writeFiles(join(world.base, 'travel'), { 'dates.txt': 'May\n' });
  const { id } = await peer.call('task/create', {
    folders: [{ path: folder }],
    isolation: 'fence',
    model: 'compatible/mock',
  });
  await region(tasks, 'Project travel').getByText('Untitled task').click();
  await sendChatMessage(app, 'Plan the trip');
  await expect(region(app, 'Chat')).toContainText('night train');
  await peer.call('task/stop', { task: id });

  await chooseTaskMenuItem(app, 'Rename…');
  await app.keyboard.type('Spring trip\n');
  await expect(region(tasks, 'Project travel')).toContainText('Spring trip');
  const [name, markdown] = await downloaded(app, () => chooseTaskMenuItem(app, 'Export as Markdown…'));
  expect([name, markdown]).toEqual([
    'Spring trip.md',
    expect.stringContaining('Plan the trip\n\n## Agent\n\nTake the'),
  ]);
  expect([markdown.includes('![map]'), (await world.cli('export', id)).markdown]).toEqual([false, markdown]);
  await button(app, 'More for this task').click();
  await captureScreenshots(app, 'projects');
  await app.getByRole('menuitem', { name: 'Archive' }).click();
  await expect(region(tasks, 'Project travel')).toBeHidden();
  await expect(button(tasks, 'Archived (1)')).toBeVisible();

  await tasks.getByLabel('Search tasks').fill('ZURICH spring');
  await expect(tasks.getByRole('listitem')).toHaveText([/Spring trip.*train to Zürich/]);
  await captureScreenshots(app, 'search');
  await tasks.getByLabel('Search tasks').fill('sleeper');
  await expect(tasks).toContainText('No task has all of these words');
  await peer.call('task/send', { task: scenario.task, prompt: 'Book a sleeper' });
  await expect(tasks.getByRole('listitem')).toHaveText([/Tidy up my notes.*Book a sleeper/]);
  await tasks.getByLabel('Search tasks').fill('spring');
  await expect(tasks.getByRole('listitem')).toHaveText([/Spring trip/]);
  await peer.call('task/rename', { task: id, title: 'May trip' });
  await expect(tasks.getByRole('listitem')).toHaveCount(0);
  await peer.call('task/rename', { task: id, title: 'Spring trip' });
  await tasks.getByLabel('Search tasks').fill('');
  await chooseTaskMenuItem(app, 'Remove…');
  await captureScreenshots(app, 'remove-task');
  await button(app.getByRole('dialog'), 'Remove').click();
  await expect(button(tasks, 'Archived (1)')).toBeHidden();
  await expect(app.getByRole('alert')).toContainText('The task is in the trash.');
  await captureScreenshots(app, 'task-removed');
  await button(app, 'Restore').click();
  await expect(region(app, 'Chat')).toContainText('night train');

  await peer.call('task/remove', { task: id, yes: true });
  await button(tasks, 'Trash').click();
  await button(app, 'Restore Spring trip').click();
  await expect(app.getByRole('heading', { name: 'Spring trip' })).toBeVisible();
  await peer.call('task/remove', { task: id, yes: true });
  await button(tasks, 'Trash').click();
  await captureScreenshots(app, 'trash-kinds');
  await button(app, 'Delete for good: Spring trip').click();
  await button(dialog(app, 'Delete 1 item for good?'), 'Delete for good').click();
  await expect(button(app, 'Restore Spring trip')).toBeHidden();
});

test('in the smallest window, the keyboard alone reaches the palette, the settings and a decision', async ({
  app,
  scenario,
}) => {
  const { keyboard } = app;
  await app.setViewportSize(MIN_WINDOW_SIZE);
  await keyboard.press('Control+K');
  await keyboard.type('sand');
  await captureScreenshots(app, 'palette');
  await keyboard.press('Enter');
  await expect(app.getByRole('listitem', { name: 'This computer' })).toContainText('This computer is ready');
  const { accelerator, fromVariable } = await scenario.peer.call('sandbox/accelerator', {});
  await expect(app.getByLabel('Accelerator')).toHaveValue(accelerator);
  await expect(app.getByLabel('Accelerator')).toBeEnabled({ enabled: !fromVariable });
  await app.getByLabel('Memory').selectOption('1 GB');
  await expect.poll(async () => (await scenario.world.cli('size')).memoryMb).toBe(1024);
  await scenario.world.cli('size', '--memory', '2048');
  await app.getByRole('tab', { name: 'Sandbox' }).focus();
  for (const _tab of await app.getByRole('tab').all()) {
    await keyboard.press('ArrowRight');
    const tab = app.getByRole('tab', { selected: true });
    await expect(tab).toBeFocused();
    await captureScreenshots(app, `settings-${await tab.textContent()}`);
    expect(await findAccessibilityViolations(app)).toEqual([]);
  }

  await keyboard.press('Control+K');
  await keyboard.type('tidy notes\n');
  await expect(composer(app)).toBeFocused();
  scenario.model.script('Say the date', bash('date'), 'That is the date.');
  await keyboard.type('Say the date\n');
  const approve = button(card(app, 'Run a command'), 'Approve');
  await expect(approve).toBeEnabled();
  await app.emulateMedia({ colorScheme: 'dark' });
  expect(await findAccessibilityViolations(app)).toEqual([]);
  await keyboard.press('Control+Shift+A');
  await keyboard.press('Enter');
  await expect(region(app, 'Approvals')).toBeFocused();
  for (let count = 0; count < 5 && !(await approve.evaluate((one) => one === document.activeElement)); count++)
    await keyboard.press('Tab');
  await keyboard.press('Enter');
  await expect(region(app, 'Chat')).toContainText('That is the date.');
});

test('a draft and the layout come back in a new window', async ({ app, scenario, context }) => {
  const widthIn = async (page) => (await page.getByRole('complementary').boundingBox()).width;
  const before = await widthIn(app);
  const edge = await app.getByRole('separator', { name: 'Width of approvals and changes' }).boundingBox();
  await app.mouse.move(edge.x + 3, 300);
  await app.mouse.down();
  await app.mouse.move(edge.x + 3 - 100, 300);
  await app.mouse.up();
  await composer(app).fill('Half a thought');
  await app.keyboard.press('Control+B');
  await expect
    .poll(async () => (await scenario.peer.call('view/read', {}))['layout.1'])
    .toContain('"sidebarHidden":true');

  const next = await context.newPage();
  await next.goto(scenario.url);
  await expect(composer(next)).toHaveValue('Half a thought');
  expect(await widthIn(next)).toBeCloseTo(before + 100, -1);
  await button(next, 'Show the task list').click();
  await openSettings(next, 'Storage');
  await expect(region(next, 'Sandboxes')).toContainText(/share.*\d [MG]B.*Tidy up my notes[\d.]+ [KM]B/);
});
