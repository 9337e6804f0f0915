import { expect } from '@playwright/test';
import { call } from '../support/model.ts';
import { writeFiles } from '../support/world.ts';
import { test } from './fixtures.ts';
import { button, captureScreenshots, card, composer, dialog, openSettings, region, row } from './screen.ts';

test('instructions and prompts are saved, commands are picked by keyboard, and notes are reviewed', async ({
  app,
  scenario,
}) => {
  const { model, peer, folder, task } = scenario;
  const [chat, options] = [region(app, 'Chat'), app.getByRole('listbox', { name: 'Commands' }).getByRole('option')];
  const showTask = () => app.getByRole('navigation').getByText('Tidy up my notes').click();
  writeFiles(folder, { '.claude/commands/review.md': '---\ndescription: Review <b>the</b> changes\n---\nReview it.' });

  await openSettings(app, 'Instructions');
  await app.getByLabel('Your instructions').fill('Answer in Welsh.');
  await button(app, 'Save instructions').click();
  await button(app, 'Add a prompt…').click();
  const form = dialog(app, 'Add a prompt');
  await form.getByLabel('Name', { exact: true }).fill('remember');
  await form.getByLabel('Prompt', { exact: true }).fill('Note down that $ARGUMENTS.');
  await form.getByLabel('What to type').fill('<fact>');
  await captureScreenshots(app, 'prompt-form');
  await button(form, 'Save').click();
  await expect(region(app, 'Saved prompts')).toContainText('/remember <fact>');
  await captureScreenshots(app, 'instructions');

  await button(app, 'New task in notes').click();
  // Any more than the slash would start a VM for the new task.
  await app.getByRole('textbox', { name: 'Request' }).fill('/');
  await expect(options).toContainText(['/remember', '<b>the</b>', '/spreadsheets']);
  await captureScreenshots(app, 'commands-new-task');
  await app.keyboard.press('Escape');
  await expect(options).toHaveCount(0);

  await showTask();
  model.script(
    'Note down that rent is due.',
    call('edit_notes', { new_text: 'Rent is due\u200b on the 1st.' }),
    'Noted.',
  );
  await composer(app).fill('/');
  await expect(options).toHaveCount(3);
  await captureScreenshots(app, 'commands');
  await composer(app).press('ArrowDown');
  await composer(app).press('Enter');
  await composer(app).pressSequentially('rent is due');
  await composer(app).press('Enter');
  await expect(chat).toContainText(/\/remember rent is due.*Noted\./s);
  await button(chat, 'What the agent was sent').click();
  await expect(region(chat, 'What the agent was sent')).toHaveText('Note down that rent is due.');
  const proposal = card(app, "Change the project's notes");
  await expect(region(proposal, 'Proposed edit')).toContainText('Rent is due⟨U+200B⟩ on the 1st.');
  await expect(button(proposal, 'Always allow…')).toHaveCount(0);
  await captureScreenshots(app, 'notes-card');

  await openSettings(app, 'Projects');
  const panel = region(app, 'Set-up of notes').first();
  const notes = panel.getByLabel('Notes', { exact: true });
  await notes.fill('My own note.');
  await showTask();
  await button(proposal, 'Approve').click();
  await openSettings(app, 'Projects');
  await expect(region(panel, 'The saved notes')).toContainText('Rent is due');
  await expect(notes).toHaveValue('My own note.');
  await captureScreenshots(app, 'notes-conflict');
  await button(panel, 'Replace them with mine').click();
  await button(panel, 'History').click();
  await button(row(panel, 'Version 1'), 'Bring back').click();
  await expect(notes).toHaveValue('Rent is due\u200b on the 1st.');
  await captureScreenshots(app, 'notes-history');

  await showTask();
  model.reset();
  model.script('Write the hand-over notes', 'The rent was noted.');
  await composer(app).fill('/compact');
  await expect(options).toHaveCount(1);
  await composer(app).press('Enter');
  await expect(chat).toContainText('The agent goes on from this summary.');
  await expect(chat).toContainText('The rent was noted.');
  await expect(options).toHaveCount(0);
  await captureScreenshots(app, 'compacted');
  expect((await peer.call('memory/read', {})).text).toBe('Answer in Welsh.');
  expect((await peer.call('memory/read', { project: task })).version).toBe(3);
});

test('unsaved instructions and notes survive closing the window', async ({ app, context, scenario: { peer, url } }) => {
  const countDrafts = async () =>
    Object.keys(await peer.call('view/read', {})).filter((name) => name.includes('memory-draft')).length;
  const notesOn = (page) => region(page, 'Set-up of notes').first().getByLabel('Notes', { exact: true });
  await openSettings(app, 'Instructions');
  await app.getByLabel('Your instructions').fill('Answer in Manx.');
  await openSettings(app, 'Projects');
  await notesOn(app).fill('Half a thought');
  await expect.poll(countDrafts).toBe(2);
  await app.close();

  const page = await context.newPage();
  await page.goto(url);
  await openSettings(page, 'Projects');
  await expect(notesOn(page)).toHaveValue('Half a thought');
  await button(page, 'Discard my edit').click();
  await openSettings(page, 'Instructions');
  await expect(page.getByLabel('Your instructions')).toHaveValue('Answer in Manx.');
  expect((await peer.call('memory/read', {})).text).toBe('');
  await button(page, 'Save instructions').click();
  await expect.poll(countDrafts).toBe(0);
  await page.close();
});
