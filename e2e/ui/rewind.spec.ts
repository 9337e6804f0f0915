import { expect } from '@playwright/test';
import { bash } from '../support/model.ts';
import { filesIn } from '../support/world.ts';
import { test } from './fixtures.ts';
import { button, openSettings, picture, region, row, say } from './screen.ts';

test('a rewind takes back later chat and files, and names what a small quota has cost it', async ({ app, desk }) => {
  const { model, peer, world, task, folder } = desk;
  const [chat, changes] = [region(app, 'Chat'), region(app, 'Changes')];
  const marks = button(chat, 'Rewind to here');
  const before = filesIn(folder);
  await peer.call('task/configure', { task, mode: 'sandbox' });
  for (const draft of ['first', 'second', 'third']) {
    model.script(`Write a ${draft} draft`, bash(`echo ${draft} > letter.txt`), `The ${draft} draft is ready.`);
    await say(app, `Write a ${draft} draft`);
    await expect(chat).toContainText(`The ${draft} draft is ready.`);
    await expect(button(app, 'Stop')).toBeHidden();
  }
  await expect(marks.last()).toHaveAttribute('title', /Write a second draft/);
  await picture(app, 'checkpoints');
  await marks.last().click();
  await expect(app.getByRole('dialog')).toContainText('Your real folder does not change.');
  await picture(app, 'rewind');
  await button(app, 'Rewind').click();
  await expect(chat).toContainText('Rewound. 1 path went back');
  await expect(chat).not.toContainText('third draft');
  await expect(row(changes, 'letter.txt').locator('.added')).toContainText('second');
  expect(await world.sh(task, 'cat letter.txt')).toBe('second\n');

  const storage = app.getByRole('tabpanel');
  await openSettings(app, 'Storage');
  await expect(storage).toContainText(/of 10 GB.*7 bytes/);
  await button(storage, 'Clean up').click();
  await expect(storage).toContainText('Cleaned up.');
  await storage.getByLabel('Quota').fill('lots');
  await button(storage, 'Save and clean up').click();
  await expect(storage.getByRole('alert')).toContainText('number of gigabytes');
  await storage.getByLabel('Quota').fill('0');
  await expect(storage).toContainText('less than is stored now');
  await picture(app, 'storage');
  await button(storage, 'Save and clean up').click();
  await expect(storage).toContainText('0 bytes of 0 bytes');
  await app.getByRole('navigation').getByText('Tidy up my notes').click();

  await marks.last().click();
  await button(app, 'Rewind').click();
  await expect(chat).toContainText(/Partly rewound.*letter\.txt.*no longer stored/);
  await picture(app, 'rewind-held');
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
});
