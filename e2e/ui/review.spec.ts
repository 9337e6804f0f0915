import { expect } from '@playwright/test';
import { bash } from '../support/model.ts';
import { filesIn, writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import { button, card, cards, chooseForTask, picture, region, returnToWindow, row, say } from './screen.ts';

test('a caution needs a yes, a conflict needs a choice, and an apply can be undone', async ({ app, desk }) => {
  const { world, task, folder } = desk;
  const changes = region(app, 'Changes');
  await world.cli('rules', 'add', 'deny', 'path', 'private');
  await world.sh(
    task,
    `sed -i s/two/theirs/ plan.txt; mkdir .vscode private; echo {} > .vscode/tasks.json; echo no > private/x; seq 900 > 'new\u202Etxt'`,
  );
  writeFiles(folder, { 'plan.txt': 'one\nmine\nthree\n' });
  const before = filesIn(folder);
  await returnToWindow(app);
  await expect(row(changes, 'plan.txt')).toContainText('This also changed in your folder.');
  await expect(row(changes, 'private/x')).toContainText('Cannot be applied.');
  await expect(button(changes, 'Apply private/x')).toBeDisabled();
  const long = row(changes, 'new⟨U+202E⟩txt');
  await expect(long.getByRole('row')).toHaveCount(400);
  await button(long, /^Show more/).click();
  await expect(long.getByRole('row')).toHaveCount(800);
  await button(long, /Added/).click();
  await picture(app, 'conflict');

  await button(changes, 'Apply .vscode/tasks.json').click();
  await expect(app.getByRole('dialog')).toContainText('.vscode/tasks.json');
  await picture(app, 'caution');
  expect(filesIn(folder)).toEqual(before);
  await button(app, 'Apply anyway').click();
  await expect(changes).toContainText('Applied 1 change');
  expect(filesIn(folder)).toEqual({ ...before, '.vscode/tasks.json': '{}\n' });
  await button(changes, 'Undo last apply').click();
  await expect(changes).toContainText('Took 1 change back');
  expect(filesIn(folder)).toEqual(before);

  await button(changes, "Keep the task's").click();
  await expect(button(changes, 'Keep mine')).toBeHidden();
  await button(changes, 'Discard .vscode/tasks.json').click();
  await button(app.getByRole('dialog'), 'Discard').click();
  await expect(row(changes, '.vscode/tasks.json')).toBeHidden();
  await button(changes, /^Apply \d of \d$/).click();
  await expect(changes.getByRole('status').filter({ hasText: 'Applied' })).toContainText('held back');
  await picture(app, 'held');
  expect(filesIn(folder)['plan.txt']).toBe('one\ntheirs\nthree\n');
  expect(filesIn(folder)['private/x']).toBeUndefined();
});

test('the review card leads to the changes, and its rejection reaches the agent', async ({ app, desk }) => {
  const { model, folder } = desk;
  const before = filesIn(folder);
  model.script('Archive the old note', bash('mv old.txt archived.txt'), 'It is archived.');
  model.script('Keep its name', 'I will keep the name.');
  await say(app, 'Archive the old note');
  await button(cards(app), 'Approve').click();
  const review = card(app, '2 changed paths to review');
  await button(review, 'Review changes').click();
  await expect(row(region(app, 'Changes'), 'archived.txt')).toContainText(/Renamed.*old\.txt/);
  await picture(app, 'wide-review');
  await button(review, 'Reject…').click();
  await review.getByLabel('Reason').fill('Keep its name');
  await button(review, 'Reject').click();
  await expect(region(app, 'Chat')).toContainText('I will keep the name.');
  expect(filesIn(folder)).toEqual(before);

  await chooseForTask(app, 'Remove…');
  await button(app.getByRole('dialog'), 'Remove').click();
  await expect(app.getByRole('dialog')).toContainText('never applied');
  await picture(app, 'remove');
  await button(app, 'Cancel').click();
  await expect(row(region(app, 'Changes'), 'archived.txt')).toBeVisible();
});
