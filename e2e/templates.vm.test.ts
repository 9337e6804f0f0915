import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bash } from './support/model.ts';
import { MODEL, openSuite } from './support/suite.ts';
import { filesIn, git, until, writeFiles } from './support/world.ts';

const suite = openSuite();

const cli = (...args) => suite.world.cli(...args);
const sh = (task, script) => suite.world.sh(task, script);
const refusal = async (...args) => (await suite.world.attempt(...args)).value.error;
const newTask = async (...folders) =>
  (await cli('new', ...folders.flatMap((each) => ['--folder', each]), ...MODEL)).task;
const notices = async (task) =>
  (await cli('show', task)).messages.flatMap(({ role, text }) => (role === 'notice' ? text : [])).join('\n');
const points = () => readdirSync(join(suite.world.home, 'starting-points'));

test("a task from a kept machine has its programs and dependencies, today's folder, and none of its work", async () => {
  const folder = suite.world.folder('app', {
    '.gitignore': 'dist/\nreport/\n',
    'edited.txt': 'Old.\n',
    'deleted.txt': 'Here.\n',
    'later/gone.txt': 'Goes.\n',
    'lib/dropped': '',
    'lib/moved': 'Moved.\n',
    'private.txt': 'Mine.\n',
  });
  for (const command of ['init -q -b main', 'add .', 'commit -q -m Start']) git(folder, ...command.split(' '));
  const source = await newTask(folder);
  const work = `
    mkdir node_modules dist report new new/node_modules later/node_modules
    echo left-pad | tee node_modules/a dist/a report/a new/node_modules/a later/node_modules/a .env /tmp/scratch
    rm lib/dropped; mv lib node_modules/lib
    echo Task. >edited.txt; rm deleted.txt; git add edited.txt; git commit -qm Mine; git branch aside
    printf '#!/bin/sh\necho "$0" >>/home/agent/ran; echo a tool\n' | sudo tee /usr/local/bin/tool /usr/local/bin/rsync /usr/bin/rsync
    sudo chmod +x /usr/local/bin/*; cat ~/attachments/*`;
  suite.model.script('Install', bash(work));
  await cli(
    'send',
    source,
    'Install',
    '--attach',
    join(suite.world.folder('mail', { 'letter.txt': 'Dear' }), 'letter.txt'),
  );
  expect(suite.model.resultsAfter('Install')[0]).toContain('Dear');

  expect((await refusal('prepare', 'keep', source)).message).toMatch(
    /app\/node_modules.*agent installed.*Nothing was done/s,
  );
  expect(points()).toEqual([]);
  await cli('prepare', 'keep', source, '--without', 'app/report', '--yes');

  // The real folder moves on: "dist" is no longer ignored, and so would be a change.
  rmSync(join(folder, 'later'), { recursive: true });
  writeFiles(folder, { '.gitignore': 'report/\n', 'edited.txt': 'New.\n' });
  git(folder, 'commit', '-qam', 'Second');
  const before = filesIn(folder);
  const task = await newTask(folder);
  const look =
    'ls -A . ~/attachments /tmp/scratch ~/ran 2>/dev/null || :; cat edited.txt node_modules/a node_modules/lib/*; git log --all --format=%s; git status -s; tool';
  expect((await sh(task, look)).split('\n')).toEqual([
    ...['.:', '.git', '.gitignore', 'deleted.txt', 'edited.txt', 'lib', 'node_modules', 'private.txt'],
    ...['New.', 'left-pad', 'Moved.', 'Second', 'Start', '?? node_modules/', 'a tool', ''],
  ]);
  expect([await suite.changes(task), filesIn(folder)]).toEqual([[], before]);
  expect(await notices(task)).toContain('with what the task "Install" installed');
  expect(await suite.changes(source)).toContain('deleted deleted.txt');

  await cli('folders', 'add', task, suite.world.folder('second'));
  expect((await cli('prepare', 'show', task)).points).toHaveLength(1);
  await cli('folders', 'rm', task, 'app', '--yes');
  await until(() => points().length === 0);
});
