import { expect } from '@playwright/test';
import { bash, getMessageText } from '../support/model.ts';
import { filesIn, writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  cards,
  chooseTaskMenuItem,
  composer,
  dialog,
  MIN_WINDOW_SIZE,
  region,
  returnToWindow,
  row,
  sendChatMessage,
} from './screen.ts';

test('a caution needs a yes, a conflict needs a choice, and an apply can be undone', async ({ app, scenario }) => {
  const { world, task, folder } = scenario;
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
  await expect(long.locator('.added').first()).toContainText('1');
  expect(await long.locator('.added').count()).toBeLessThan(300);
  await button(long, 'Download a copy').scrollIntoViewIfNeeded();
  await expect(long.locator('.added').last()).toContainText('900');
  await button(long, /Added/).click();
  await captureScreenshots(app, 'conflict');

  await button(changes, 'Apply .vscode/tasks.json').click();
  await expect(app.getByRole('dialog')).toContainText('.vscode/tasks.json');
  await captureScreenshots(app, 'caution');
  expect(filesIn(folder)).toEqual(before);
  await button(app, 'Apply anyway').click();
  await expect(changes).toContainText('Applied 1 change');
  expect(filesIn(folder)).toEqual({ ...before, '.vscode/tasks.json': '{}\n' });
  await expect(row(changes, '.vscode/tasks.json')).toBeHidden();
  await button(changes, 'Undo last apply').click();
  await expect(changes).toContainText('Took 1 change back');
  expect(filesIn(folder)).toEqual(before);
  // This file's diff loads after its row and moves the conflict's buttons, which disarms them.
  await expect(row(changes, '.vscode/tasks.json').locator('.added')).toContainText('{}');

  await button(changes, "Keep the task's").click();
  await expect(button(changes, 'Keep mine…')).toBeHidden();
  await expect(changes).toContainText("Kept the task's version of plan.txt. It still has to be applied");
  await button(changes, 'Discard .vscode/tasks.json').click();
  await button(app.getByRole('dialog'), 'Discard').click();
  await expect(row(changes, '.vscode/tasks.json')).toBeHidden();
  await button(changes, /^Apply \d of \d$/).click();
  await expect(changes.getByRole('status').filter({ hasText: 'Applied' })).toContainText('held back');
  await captureScreenshots(app, 'held');
  expect(filesIn(folder)['plan.txt']).toBe('one\ntheirs\nthree\n');
  expect(filesIn(folder)['private/x']).toBeUndefined();
});

test('the review card leads to the changes, and its rejection reaches the agent', async ({ app, scenario }) => {
  const { model, folder } = scenario;
  const before = filesIn(folder);
  model.script('Archive the old note', bash('mv old.txt archived.txt'), 'It is archived.');
  model.script('Keep its name', 'I will keep the name.');
  await sendChatMessage(app, 'Archive the old note');
  await button(cards(app), 'Approve').click();
  const review = card(app, '1 change to review');
  await button(review, 'Review changes').click();
  await expect(row(region(app, 'Changes'), 'archived.txt')).toContainText(/Renamed.*old\.txt/);
  await expect(composer(app)).toBeHidden();
  await button(app, 'Back to the chat').click();
  await button(review, 'Reject…').click();
  await review.getByLabel('Reason').fill('Keep its name');
  await button(review, 'Reject').click();
  await expect(region(app, 'Chat')).toContainText('I will keep the name.');
  expect(filesIn(folder)).toEqual(before);

  await chooseTaskMenuItem(app, 'Remove…');
  await button(app.getByRole('dialog'), 'Remove').click();
  await expect(app.getByRole('dialog').getByRole('listitem').first()).toContainText('never applied');
  await expect(app.getByRole('dialog')).not.toContainText('Nothing was done');
  await captureScreenshots(app, 'remove');
  await button(app, 'Cancel').click();
  await expect(row(region(app, 'Changes'), 'archived.txt')).toBeVisible();
});

test('a review is read and commented on by keyboard alone, in the smallest window', async ({ app, scenario }) => {
  const { world, task, folder, model } = scenario;
  const { keyboard } = app;
  const changes = region(app, 'Changes');
  const source = Array.from(
    { length: 40 },
    (_, at) => `const value${at + 1} = total('item', ${at + 1}); // as counted\n`,
  );
  writeFiles(folder, { 'src/app/sum.js': source.join('') });
  await world.sh(
    task,
    `sed -i '/value10 /s/total/average/; /value30 /s/item/entry/' src/app/sum.js; mkdir zone; for n in $(seq 100 299); do echo $n > zone/$n.txt; done`,
  );
  await expect(changes).toContainText('Review 201 changes.');
  await captureScreenshots(app, 'long-review');
  await app.setViewportSize(MIN_WINDOW_SIZE);
  await button(changes, 'Review in the whole window').press('Enter');
  const file = row(changes, 'src/app/sum.js');
  await expect(file.locator('.added .word')).toHaveText(['average', 'entry']);
  await expect(file.locator('.added .code-keyword').first()).toHaveText('const');
  await button(file, /^Show more of the 6 unchanged lines/).press('Enter');
  await expect(file.locator('.same').first()).toContainText('value1 =');

  await changes.getByRole('treeitem').first().waitFor();
  await changes.getByRole('tree').press('End');
  await expect(row(changes, 'zone/299.txt')).toBeInViewport();
  await expect(row(changes, 'zone/299.txt').locator('.added')).toContainText('299');
  expect(await changes.getByRole('article').count()).toBeLessThan(60);
  await keyboard.press('k');
  await expect(changes.getByRole('treeitem', { selected: true })).toHaveText('298.txt');
  await keyboard.press('Tab');
  await keyboard.press('Space');
  await expect(changes).toContainText('1 of 201 viewed');
  await expect(row(changes, 'zone/298.txt').locator('.added')).toBeHidden();

  await keyboard.press('/');
  await keyboard.type('sum');
  await expect(changes.getByRole('treeitem')).toHaveText(['src/app', 'sum.js']);
  await changes.getByRole('radio', { name: 'Side by side' }).press('Space');
  await expect(file.locator('.diff-pair').filter({ hasText: 'average' })).toContainText(/value10 = total.*average/);
  await button(file, 'Comment on line 7').focus();
  for (let step = 0; step < 4; step++) await keyboard.press('ArrowDown');
  await keyboard.press('Enter');
  await keyboard.type('Keep the total, just as it was');
  await app.setViewportSize({ width: 1360, height: 860 });
  await captureScreenshots(app, 'comment');
  await keyboard.press('Control+Enter');
  await expect(button(file, 'Comment on line 10')).toBeFocused();
  await keyboard.press('Escape');
  await expect(composer(app)).toBeVisible();

  await button(changes, 'Apply 1 shown').click();
  await expect(changes).toContainText('Applied 1 change');
  expect(Object.keys(filesIn(folder))).not.toContain('zone/100.txt');
  await app.reload();
  model.script('Keep the total', 'It is a total again.');
  await button(changes, 'Send to the agent…').press('Enter');
  await captureScreenshots(app, 'send-comments');
  await button(dialog(app, 'Send 1 comment to the agent'), 'Send').press('Enter');
  await expect(region(app, 'Chat')).toContainText('It is a total again.');
  expect(model.requests.at(-1).messages.map(getMessageText).join()).toContain(
    "`src/app/sum.js`, line 10, which reads `const value10 = average('item', 10); // as counted`\n\n    Keep the total, just as it was",
  );
  await expect(button(changes, 'Send to the agent…')).toBeHidden();
});
