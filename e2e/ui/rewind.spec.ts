import { expect } from '@playwright/test';
import { bash } from '../support/model.ts';
import { filesIn } from '../support/world.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  dialog,
  findAccessibilityViolations,
  openSettings,
  region,
  row,
  sendChatMessage,
} from './screen.ts';

/** The engine is paused between confirming and cancelling, so that the work is certain to be under way. */
async function confirmAndCancel(app, { peer }, verb) {
  const { pid } = await peer.call('engine/status', {});
  process.kill(pid, 'SIGSTOP');
  try {
    await button(app, verb).click();
    await button(app, 'Cancel').click();
    await expect(app.getByRole('dialog')).toContainText('Cancelling…');
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  await expect(app.getByRole('dialog')).toBeHidden();
}

test('a rewind takes back later chat and files, can be cancelled or undone, and names what a small quota has cost it', async ({
  app,
  scenario,
}) => {
  const { model, peer, world, task, folder } = scenario;
  const [chat, changes] = [region(app, 'Chat'), region(app, 'Changes')];
  const marks = button(chat, 'Rewind to here');
  const before = filesIn(folder);
  await peer.call('task/configure', { task, mode: 'sandbox' });
  for (const draft of ['first', 'second', 'third']) {
    model.script(`Write a ${draft} draft`, bash(`echo ${draft} > letter.txt`), `The ${draft} draft is ready.`);
    await sendChatMessage(app, `Write a ${draft} draft`);
    await expect(chat).toContainText(`The ${draft} draft is ready.`);
    await expect(button(app, 'Stop')).toBeHidden();
  }
  await expect(marks.last()).toHaveAttribute('title', /Write a second draft/);
  await captureScreenshots(app, 'checkpoints');
  await marks.last().click();
  await expect(app.getByRole('dialog')).toContainText('Your real folder does not change.');
  await captureScreenshots(app, 'rewind');
  await confirmAndCancel(app, scenario, 'Rewind');
  await expect(chat).toContainText(/The third draft is ready.*Cancelled\. The chat and the copy are as they were/);
  await captureScreenshots(app, 'rewind-cancelled');
  await button(chat, 'Edit and resend').last().click();
  await app.getByLabel('Edited request').fill('Never sent');
  await confirmAndCancel(app, scenario, 'Rewind and send');
  const { messages } = await peer.call('task/read', { task });
  expect(messages.findLast(({ role }) => role === 'user').text).toBe('Write a third draft');
  expect((await peer.call('trash/list', { task })).filter(({ title }) => title.includes('third draft'))).toEqual([]);

  await marks.last().click();
  await button(app, 'Rewind').click();
  await expect(chat).toContainText('Rewound. 1 change went back');
  await expect(chat).not.toContainText('third draft');
  await captureScreenshots(app, 'rewound');
  await button(chat, 'Undo the rewind').click();
  await expect(chat).toContainText(/The third draft is ready.*Went forward\. 1 change came back/);
  await expect(row(changes, 'letter.txt').locator('.added')).toContainText('third');

  await test.step('a task goes forward to any rewound turn', async () => {
    await marks.nth(-2).click();
    await button(app, 'Rewind').click();
    await button(chat, 'Undo the rewind').waitFor();
    await button(chat, 'Go forward…').click();
    await app.getByRole('radio', { name: /^Write a second draft/ }).check();
    await captureScreenshots(app, 'forward');
    await button(dialog(app, 'Go forward to a rewound turn?'), 'Go forward').click();
    await expect(chat).toContainText(/The second draft is ready.*Went forward/);
    await expect(chat).not.toContainText('third draft');
    await expect(row(changes, 'letter.txt').locator('.added')).toContainText('second');
    expect(await world.sh(task, 'cat letter.txt')).toBe('second\n');
  });

  const storage = app.getByRole('tabpanel');
  await openSettings(app, 'Storage');
  await expect(storage).toContainText(/of 10 GB.*7 bytes.*The quota covers the trash.*Removed tasks in the trash/);
  await button(storage, 'Clean up').click();
  await expect(storage).toContainText('Cleaned up.');
  await storage.getByLabel('Quota').fill('lots');
  await button(storage, 'Save and clean up').click();
  await expect(storage.getByRole('alert')).toContainText('number of gigabytes');
  await storage.getByLabel('Quota').fill('0');
  await expect(storage).toContainText('less than is stored now');
  await captureScreenshots(app, 'storage');
  await button(storage, 'Save and clean up').click();
  await expect(storage).toContainText('0 bytes of 0 bytes');
  await app.getByRole('navigation').getByText('Tidy up my notes').click();

  await marks.last().click();
  await button(app, 'Rewind').click();
  await expect(chat).toContainText(/Partly rewound.*letter\.txt.*no longer stored/);
  await captureScreenshots(app, 'rewind-held');
  await peer.call('storage/clean', { quota: 10 * 1024 ** 3 });

  // A long chat opens at its end.
  await expect(async () => {
    await chat.evaluate((element) => element.scrollTo(0, 0));
    await expect(marks.first()).toHaveAttribute('title', /the start/, { timeout: 200 });
  }).toPass();
  await marks.first().click();
  await expect(app.getByRole('dialog')).toContainText('goes back to the start');
  await button(app, 'Rewind').click();
  await expect(marks).toHaveCount(0);
  await expect(row(changes, 'letter.txt')).toBeHidden();
  expect(filesIn(folder)).toEqual(before);

  await test.step('applied work stays, and the change that would take it out says so', async () => {
    await peer.call('changes/discard', { task });
    model.script('Write a memo', bash('echo memo > memo.txt'), 'The memo is ready.');
    await sendChatMessage(app, 'Write a memo');
    await expect(chat).toContainText('The memo is ready.');
    await expect(button(app, 'Stop')).toBeHidden();
    await peer.call('changes/apply', { task });
    await marks.last().click();
    await button(app, 'Rewind').click();
    await expect(changes).toContainText('After a rewind, 1 change would take applied work back out of your folder.');
    await expect(row(changes, 'memo.txt')).toContainText(/Deleted.*A rewind caused this change/);
    await captureScreenshots(app, 'rewound-change');
    expect(filesIn(folder)).toEqual({ ...before, 'memo.txt': 'memo\n' });
  });

  await test.step('the trash brings a rewind back, and deletes only after a yes', async () => {
    const entries = app.getByRole('list', { name: 'Trash' }).getByRole('listitem');
    await button(app, 'Trash').click();
    await expect(entries.first()).toContainText(/Write a memo.*Task: Untitled task.*Rewound.*Expires/);
    await captureScreenshots(app, 'trash');
    await button(entries.first(), /^Restore/).click();
    await captureScreenshots(app, 'trash-restore');
    await button(dialog(app, 'Restore these turns?'), 'Restore').click();
    await expect(app.getByRole('main').getByRole('status')).toContainText('Restored the chat, and 1 change');
    await expect(entries.filter({ hasText: /Checkpoint \d+: Write a memo/ })).toHaveCount(0);
    await captureScreenshots(app, 'trash-restored');
    await button(app, 'Empty the trash…').click();
    await captureScreenshots(app, 'trash-delete');
    expect(await findAccessibilityViolations(app)).toEqual([]);
    expect(await peer.call('trash/list', {})).not.toEqual([]);
    await button(app, 'Delete for good').click();
    await expect(app.getByText('The trash is empty')).toBeVisible();
    await captureScreenshots(app, 'trash-empty');
    await app.getByRole('navigation').getByText('Write a memo').click();
    await expect(chat).toContainText('The memo is ready.');
    await expect(button(chat, 'Go forward…')).toBeHidden();
  });
});
