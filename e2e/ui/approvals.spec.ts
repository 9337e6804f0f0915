import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { expect } from '@playwright/test';
import { ALWAYS_REFUSED } from '../../electron/protocol/modes.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { listenOnLoopback } from '../support/http.ts';
import { bash, call } from '../support/model.ts';
import { test } from './fixtures.ts';
import {
  button,
  captureScreenshots,
  card,
  cards,
  chooseMode,
  composer,
  MIN_WINDOW_SIZE,
  openSettings,
  region,
  row,
  sendChatMessage,
} from './screen.ts';

const delegate = (name, prompt) => call('delegate', { name, prompt });

test('typing decides nothing, and a double click decides one card', async ({ app, scenario: { model, world } }) => {
  model.script('Ask twice', [delegate('left', 'Left errand'), delegate('right', 'Right errand')]);
  model.script('Left errand', bash('touch /tmp/left'));
  model.script('Right errand', bash('touch /tmp/right'));
  await sendChatMessage(app, 'Ask twice');
  const type = async () => {
    for (const key of ['Enter', 'Space', '1', 'y', 'Backspace', 'Backspace', 'Backspace'])
      await app.keyboard.press(key);
  };
  await expect(composer(app)).toHaveValue('');
  while ((await cards(app).count()) < 2) await type();
  const approve = button(cards(app).first(), 'Approve');
  await expect(approve).toBeEnabled();
  await expect(button(cards(app).last(), 'Approve')).toBeEnabled();
  await type();
  await expect(composer(app)).toBeFocused();
  expect(await world.cli('approvals')).toHaveLength(2);

  // The second click comes late enough for the next card to be armed, in the very same place.
  const box = await approve.boundingBox();
  const click = async (clickCount) => {
    await app.mouse.down({ clickCount });
    await app.mouse.up({ clickCount });
  };
  await app.mouse.move(box.x + box.width / 2, box.y + box.height / 2);
  await approve.evaluate((first) => {
    const second = first.closest('article').nextElementSibling.querySelector('.primary');
    new MutationObserver(() => {
      window.disarmedByMoving ||= second.ariaDisabled === 'true';
    }).observe(second, { attributes: true });
  });
  await click(1);
  await expect(cards(app)).toHaveCount(1);
  await expect(approve).toBeEnabled();
  expect(await app.evaluate(() => window.disarmedByMoving)).toBe(true);
  expect(await approve.boundingBox()).toEqual(box);
  await click(2);
  expect(await world.cli('approvals')).toHaveLength(1);
  await expect(approve).toBeEnabled();
});

test('a long command with hidden characters is shown, logged and run as one and the same', async ({
  app,
  scenario,
}) => {
  const { model, world, task } = scenario;
  const lines = Array.from({ length: 58 }, (_, index) => `line ${index} ${'x'.repeat(62)}`);
  lines[1] = 'reversed \u202Egnp.exe\u202C, unseen \u200B, escape \x1b[2K, return \r, שלום 12';
  lines[57] = 'the very last line';
  const body = lines.join('\n');
  const command = `cat > /tmp/long <<'END'\n${body}\nEND`;
  expect(command.length).toBeGreaterThan(4000);
  model.script('Write the long file', bash(command), 'The long file is written.');
  await app.setViewportSize(MIN_WINDOW_SIZE);
  await sendChatMessage(app, 'Write the long file');

  const shown = region(cards(app), 'command');
  expect(await shown.textContent()).toBe(escapeHidden(command));
  await expect(shown.locator('mark').first()).toHaveText('⟨U+202E⟩');
  await expect(shown.locator('.exact')).toHaveCSS('unicode-bidi', 'bidi-override');
  await expect(cards(app)).toContainText('60 lines');
  await expect(button(cards(app), 'Approve')).toBeInViewport({ ratio: 1 });
  await captureScreenshots(app, 'long-command');

  const tabTo = async (target) => {
    for (
      let presses = 0;
      presses < 20 && !(await target.evaluate((node) => node === document.activeElement));
      presses++
    ) {
      await app.keyboard.press('Tab');
    }
    await expect(target).toBeFocused();
  };
  await tabTo(shown);
  await app.keyboard.press('End');
  await expect.poll(() => shown.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(2);
  expect(await shown.evaluate((box) => box.scrollWidth - box.clientWidth)).toBe(0);
  await expect(shown).toBeInViewport({ ratio: 1 });
  await tabTo(button(cards(app), 'Approve'));
  await expect(button(cards(app), 'Approve')).toBeEnabled();
  await app.keyboard.press('Enter');

  await expect(region(app, 'Chat')).toContainText('The long file is written.');
  expect(await world.sh(task, 'cat /tmp/long')).toBe(`${body}\n`);
  await button(app, 'Audit log').click();
  await app.getByLabel('Search', { exact: true }).fill('the very last line');
  const entries = app.getByRole('list', { name: 'Entries' }).getByRole('listitem');
  await expect(entries).toHaveText([
    /Outcome/,
    /Started/,
    /Decided.*approve · bash · cat.*Tidy up/,
    /Verdict/,
    /Proposed/,
  ]);
  const entry = entries.last();
  await entry.getByRole('button').click();
  expect(await region(entry, 'arguments.command').textContent()).toBe(escapeHidden(command));
  await captureScreenshots(app, 'audit-entry');
});

test('a card settles when the command line decides it', async ({ app, scenario: { model, world } }) => {
  model.script('Mark it', bash('touch /tmp/marked'), 'It is marked.');
  await sendChatMessage(app, 'Mark it');
  await card(app, 'touch /tmp/marked').waitFor();
  const [{ id }] = await world.cli('approvals');
  await world.cli('approve', id);
  await expect(cards(app)).toHaveCount(0);
  await expect(region(app, 'Approvals')).toContainText('Approved from the command line: touch /tmp/marked');
  await expect(region(app, 'Chat')).toContainText('It is marked.');
});

test('an edit whose file changed while its card waited is not run, and says why', async ({ app, scenario }) => {
  const { model, world, task } = scenario;
  model.script('Rewrite the plan', call('write_file', { path: 'plan.txt', content: 'new\n' }), 'I will look again.');
  await sendChatMessage(app, 'Rewrite the plan');
  await card(app, 'Write a file').waitFor();
  await world.sh(task, 'echo mine >> plan.txt');
  await button(card(app, 'Write a file'), 'Approve').click();
  await expect(row(app, 'Write plan.txt')).toContainText(/Not run.*the file changed while this waited/);
  await captureScreenshots(app, 'superseded');
});

test("a rejection's reason reaches the agent, and the turn goes on", async ({ app, scenario: { model } }) => {
  model.script('Clear the plan', bash('rm plan.txt'), 'I will leave it alone.');
  await sendChatMessage(app, 'Clear the plan');
  await button(cards(app), 'Reject…').click();
  await cards(app).getByLabel('Reason').fill('I still need that plan');
  await captureScreenshots(app, 'reject');
  await button(cards(app), 'Reject').click();
  await expect(region(app, 'Chat')).toContainText('I will leave it alone.');
  await expect(row(app, 'Run rm plan.txt')).toContainText(/Rejected.*I still need that plan/);
  expect(model.resultsAfter('Clear the plan')[0]).toContain('I still need that plan');
});

test('"Always allow" adds the rule that it showed, which holds until it is revoked', async ({ app, scenario }) => {
  for (const turn of ['first', 'second', 'third']) {
    scenario.model.script(`Version, ${turn} time`, bash('git tag --list'), `Listed a ${turn} time.`);
  }
  await sendChatMessage(app, 'Version, first time');
  await button(cards(app), 'Always allow…').click();
  const pattern = await cards(app).getByRole('listitem').locator('code').textContent();
  await expect(cards(app).getByLabel('This project')).toBeChecked();
  await expect(cards(app)).toContainText('until you revoke it');
  await captureScreenshots(app, 'always');
  await button(cards(app), 'Approve and always allow').click();
  await expect(region(app, 'Chat')).toContainText('Listed a first time.');
  expect(await scenario.world.cli('rules')).toMatchObject([{ effect: 'allow', pattern, scope: 'project' }]);
  await sendChatMessage(app, 'Version, second time');
  await expect(region(app, 'Chat')).toContainText('Listed a second time.');

  await openSettings(app, 'Rules');
  const rules = app.getByRole('list', { name: 'Rules' }).getByRole('listitem');
  await expect(rules).toContainText([/Project: .*notes.*Always allow.*Used \d/]);
  await app.getByLabel('Effect').selectOption('Deny');
  await app.getByLabel('Pattern').fill('git push');
  await button(app, 'Add').click();
  await expect(rules).toHaveCount(2);
  const trial = region(app, 'Try a command');
  await trial.getByLabel('Command').fill('ls && git push origin');
  await expect(trial).toContainText('It would be refused.');
  await captureScreenshots(app, 'rules');
  await button(rules.filter({ hasText: pattern }), 'Revoke').click();
  await expect(rules).toHaveCount(1);

  await button(app, /^Tidy up my notes/).click();
  await sendChatMessage(app, 'Version, third time');
  await expect(card(app, 'git tag --list')).toBeVisible();
});

test('a mode chosen in the middle of a turn governs the rest of it', async ({ app, scenario: { model } }) => {
  model.script('Take two steps', bash('touch /tmp/one'), bash('touch /tmp/two'), 'Both steps are taken.');
  await sendChatMessage(app, 'Take two steps');
  await card(app, 'touch /tmp/one').waitFor();
  await button(app, 'Mode: Ask first').click();
  for (const refusal of ALWAYS_REFUSED) await expect(app.getByRole('dialog')).toContainText(refusal);
  await captureScreenshots(app, 'modes');
  await app.keyboard.press('Escape');
  await chooseMode(app, 'Mode: Ask first', 'Work in the sandbox');
  await expect(region(app, 'Chat')).toContainText('Both steps are taken.');
  await expect(button(app, 'Mode: Work in the sandbox')).toBeVisible();
});

test('subagents are nested in the chat, and their cards name them', async ({ app, scenario: { model } }) => {
  model.script('Survey the notes', delegate('surveyor', 'Find out what is there'), 'The survey is complete.');
  model.script('Find out what is there', delegate('counter', 'Count the lines of the plan'), 'There is one plan.');
  model.script('Count the lines of the plan', bash('wc -l plan.txt > /tmp/count'), 'It has three lines.');
  await sendChatMessage(app, 'Survey the notes');
  await expect(card(app, 'wc -l plan.txt')).toContainText(/Subagent \d+ \(counter\)/);
  const inner = row(row(region(app, 'Chat'), /surveyor/), /counter/);
  await expect(inner.getByRole('article')).toContainText('Waiting for you');
  await captureScreenshots(app, 'subagents');
  await button(cards(app), 'Approve').click();
  await expect(inner).toContainText('It has three lines.');
  await expect(region(app, 'Chat')).toContainText('The survey is complete.');
});

test('several edits are one card with one diff, and their texts are shown as they are', async ({
  app,
  scenario: { model },
}) => {
  const edits = [
    { old_text: 'one', new_text: '"first"\nagain' },
    { old_text: 'three', new_text: 'last' },
  ];
  model.script('Reword it', call('edit_file', { path: 'plan.txt', edits }));
  await sendChatMessage(app, 'Reword it');
  const edit = card(app, 'Make 2 edits to a file');
  await expect(region(edit, 'Proposed edit')).toContainText(/again.*last/s);
  await edit.getByText('Exact arguments').click();
  await expect(region(edit, 'edit 1 new_text')).toHaveText('"first"\nagain');
  await captureScreenshots(app, 'several-edits');
  await button(edit, 'Approve').click();
  await expect(row(region(app, 'Chat'), /Make 2 edits to/)).toContainText('plan.txt');
});

test('the audit log is paged, filtered, verified and exported', async ({ app, scenario: { model, world, task } }) => {
  const reads = Array.from({ length: 14 }, () => call('read_file', { path: 'old.txt' }));
  model.script('Read it over and over', reads, 'I have read it.');
  await world.cli('send', task, 'Read it over and over');

  await button(app, 'Audit log').click();
  const entries = app.getByRole('list', { name: 'Entries' }).getByRole('listitem');
  await expect(entries).toHaveCount(50);
  await button(app, 'Older').click();
  await expect(app.getByText('Page 2')).toBeVisible();
  await button(app, 'Verify').click();
  await expect(app.getByText(/The chain of \d+ entries is intact/)).toBeVisible();
  await captureScreenshots(app, 'audit');

  await app.getByLabel('Task', { exact: true }).selectOption(task);
  await app.getByLabel('Event').selectOption('Proposed');
  await app.getByLabel('Search', { exact: true }).fill('"old.txt');
  await expect(app.getByText('Nothing matches these filters.')).toBeVisible();
  await app.getByLabel('Search', { exact: true }).fill('old.txt');
  await expect(entries).toHaveCount(reads.length);
  const [download] = await Promise.all([app.waitForEvent('download'), button(app, 'Export').click()]);
  const exported = readFileSync(await download.path(), 'utf8')
    .trimEnd()
    .split('\n');
  expect(exported.map((line) => JSON.parse(line))).toMatchObject(
    reads.map(() => ({ event: 'proposed', detail: { arguments: { path: 'old.txt' } } })),
  );
});

test("a host's card is in sight before the changes, in its own task alone, and a refusal is logged", async ({
  app,
  scenario,
}) => {
  scenario.model.script('Look it up', bash('curl -s https://docs.example.test/guide'), 'I could not reach it.');
  await scenario.world.sh(scenario.task, 'echo four >> plan.txt');
  await chooseMode(app, 'Mode: Ask first', 'Work in the sandbox');
  await scenario.world.cli('send', scenario.task, 'Leave that for review');
  const options = ['--isolation', 'fence', '--mode', 'ask', '--model', 'compatible/mock'];
  const { task: other } = await scenario.world.cli('new', ...options);
  scenario.model.script('Do another errand', bash('touch /tmp/other'));
  await scenario.peer.call('task/send', { task: other, prompt: 'Do another errand' });
  await button(app, /^Do another errand Needs you 1/).waitFor();
  await sendChatMessage(app, 'Look it up');
  await expect(cards(app)).toContainText([
    /send anything to this host.*docs\.example\.test.*443.*curl -s/,
    /to review/,
  ]);
  await expect(cards(app)).toHaveCount(2);
  await captureScreenshots(app, 'network-card');
  const request = cards(app).first();
  for (const size of [MIN_WINDOW_SIZE, { width: 1280, height: 800 }]) {
    await app.setViewportSize(size);
    for (const part of [region(request, 'host'), button(request, 'Approve'), button(request, 'Reject…')])
      await expect(part).toBeInViewport({ ratio: 1 });
  }

  await button(app, 'Audit log').click();
  await expect(app.getByRole('complementary')).toBeHidden();
  await button(app, /^Do another errand/).click();
  await expect(cards(app)).toContainText(['touch /tmp/other']);
  await expect(cards(app)).toHaveCount(1);
  await button(app, /^Tidy up my notes/).click();
  const waiting = await scenario.world.cli('approvals', scenario.task);
  await scenario.world.cli('reject', waiting.find(({ kind }) => kind === 'network').id, '--reason', 'Stay offline');
  await expect(app.getByText('I could not reach it.')).toBeVisible();
  await button(app, /^Network by approval/).click();
  const hosts = app.getByRole('list', { name: 'Hosts' });
  await expect(hosts).toContainText(/docs\.example\.test:443.*Refused.*Stay offline/);
  await captureScreenshots(app, 'network-log');
  await button(app.getByRole('list', { name: 'Permissions' }), 'Take back').click();
  await expect(hosts).toContainText('Asks first');
  await expect(region(app, 'Permissions')).toBeHidden();

  const server = createServer((_request, response) => response.end('mine'));
  const local = `localhost:${await listenOnLoopback(server)}`;
  const fetchLocal = () => scenario.world.sh(scenario.task, `curl -s --noproxy '' http://${local}`);
  try {
    expect(await fetchLocal()).toContain('needs a rule');
    await button(hosts, 'Allow for this task').waitFor();
    await captureScreenshots(app, 'network-localhost');
    await button(hosts, 'Allow for this task').click();
    await expect(hosts).toContainText(`${local}Allowed`);
    expect(await fetchLocal()).toBe('mine');
  } finally {
    server.close().closeAllConnections();
  }
  await button(app, 'Done').click();
  await expect(region(app, 'Chat')).toContainText(`${local} was refused, because it is on your own computer`);
  await expect(row(region(app, 'Chat'), 'Connect localhost')).toContainText('Allowed');
  await expect(button(app, 'Network by approval: 1 host allowed')).toBeVisible();
});

test("a set-up script's card is reached through the inbox, and is decided beside the script's output", async ({
  app,
  scenario: { peer, task },
}) => {
  await peer.call('project/prepare', { project: task, script: 'curl -sf https://docs.example.test/guide' });
  await button(region(app, 'Approvals'), '1 in other tasks').click();
  await button(app, 'Decide: Set-up script').click();
  await expect(button(card(app, 'docs.example.test'), 'Approve')).toBeEnabled();
  await app.setViewportSize(MIN_WINDOW_SIZE);
  await button(app, 'Set-up script Needs you').click();
  const panel = region(app, 'Set-up of notes').first();
  await expect(region(panel, 'host')).toHaveText('docs.example.test');
  for (const part of [region(panel, 'host'), button(panel, 'Approve')]) await expect(part).toBeInViewport({ ratio: 1 });
  await captureScreenshots(app, 'set-up-card');
  await button(panel, 'Reject…').click();
  await button(panel, 'Reject').click();
  await expect(panel).toContainText('The set-up script ended with status');
  await peer.call('project/forget', { project: task, what: 'script' });
});
