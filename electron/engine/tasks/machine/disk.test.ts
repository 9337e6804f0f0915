import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { makeTestFolder } from '../../sandbox/testing/local.ts';
import { findOrCreateProject } from '../../store/tables/projects.ts';
import { getSandboxUse, insertTask, updateTask } from '../../store/tables/tasks.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { MachineDisk, markUnprovisioned } from './disk.ts';

/** A new task's disk. Its directory has an attachment, and what a crash left of an earlier disk. */
function open(cloneTo = null) {
  const home = makeTestFolder({ 't/files/f_1': '', 't/old.qcow2': '' });
  const db = openTestDatabase(join(home, 'test.db'));
  onTestFinished(() => db.close());
  const project = findOrCreateProject(db, []);
  insertTask(db, { id: 't', project, mode: 'ask', model: null, isolation: 'vm', draft: false });
  markUnprovisioned(db, 't');
  const notices = [];
  const template = cloneTo && { id: 's_1', script: 'true', title: '', kept: [], cloneTo };
  const disk = new MachineDisk(
    { db, tasksDirectory: home, containers: { cleanUpSoon() {} } },
    { task: 't', copies: [], checkBeforeStart() {}, folders: { images: { sweep() {} } }, withLock: (work) => work() },
    { findTemplate: async () => template },
    { onProgress() {}, onNotice: (text) => notices.push(text) },
  );
  return { db, disk, notices, files: () => readdirSync(disk.directory, { recursive: true }).sort() };
}

function cloneTemplate(directory) {
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, 'template.qcow2'), '');
  return true;
}

const ATTACHMENT = ['files', 'files/f_1'];

test('a new disk begins empty, keeps the attachments, and is not emptied by later starts', async () => {
  const { disk, files } = open();
  await disk.prepare(NEVER_ABORTED);
  expect([disk.exists, files()]).toEqual([true, ATTACHMENT]);
  writeFileSync(join(disk.directory, 'work.qcow2'), '');
  await disk.prepare(NEVER_ABORTED);
  expect(files()).toEqual([...ATTACHMENT, 'work.qcow2']);
});

test('a template is cloned once, even if the start that cloned it failed', async () => {
  const { disk, files, notices } = open(cloneTemplate);
  await disk.prepare(NEVER_ABORTED);
  await disk.prepare(NEVER_ABORTED);
  expect([files(), notices]).toEqual([[...ATTACHMENT, 'template.qcow2'], [expect.stringMatching(/begins from/)]]);
});

test('half a clone is deleted, and the user is told that the sandbox lacks the template', async () => {
  const { disk, files, notices } = open((directory) => cloneTemplate(directory) && Promise.reject(new Error('cut')));
  await disk.prepare(NEVER_ABORTED);
  expect([disk.exists, files(), notices]).toEqual([true, ATTACHMENT, [expect.stringMatching(/lacks it: cut$/)]]);
});

test.each([
  [false, ['template.qcow2']],
  [true, []],
])('a discarded disk is forgotten, and with skipTemplate %s the next one has %j', async (skipTemplate, expected) => {
  const { db, disk, files } = open(cloneTemplate);
  await disk.prepare(NEVER_ABORTED);
  updateTask(db, 't', { uncollected: true, used: true, signed_in: true, loose_files: ['notes'] });
  await disk.discard({ skipTemplate });
  expect([files(), getSandboxUse(db, 't')]).toEqual([
    ATTACHMENT,
    { hasUncollected: false, isUsed: false, isSignedIn: false, looseFiles: null },
  ]);
  await disk.prepare(NEVER_ABORTED);
  expect(files()).toEqual([...ATTACHMENT, ...expected]);
});
