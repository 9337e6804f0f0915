import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeFiles } from '../../../../e2e/support/world.ts';
import { Failure } from '../../../protocol/failure.ts';
import { githubToken } from '../../folders/testing/secrets.ts';
import { temporaryDirectory } from '../../folders/testing/tree.ts';
import { Gate } from '../../gate/gate.ts';
import { findOrCreateProject } from '../../store/tables/projects.ts';
import { insertTask } from '../../store/tables/tasks.ts';
import { openTestDatabase } from '../../store/testing/database.ts';
import { listSavedPrompts, savePrompt } from './saved-prompts.ts';
import { SlashCommands } from './slash-commands.ts';

const WORD = { name: 'word', description: 'Writes letters.', path: '/run/skills/word/SKILL.md' };

function open(files, sources = []) {
  const base = temporaryDirectory();
  const folder = { name: 'shop', path: join(base, 'shop'), readOnly: false };
  writeFiles(folder.path, files);
  const db = openTestDatabase(join(base, 'test.db'));
  onTestFinished(() => {
    db.close();
    rmSync(base, { recursive: true });
  });
  const project = findOrCreateProject(db, [folder]);
  insertTask(db, { id: 't', project, mode: 'ask', model: null, isolation: 'vm', draft: false });
  const gate = new Gate(db, () => ({
    mode: 'ask',
    roots: [{ ...folder, guestPath: '/work/shop' }],
    cwd: '/work/shop',
  }));
  return { db, gate, folder, commands: new SlashCommands({ db, gate, builtInSkills: [WORD] }, sources) };
}

const namesOf = (commands) => commands.map(({ name }) => name);

test("a project's command files and skills are listed and expanded", async () => {
  const { commands } = open({
    '.claude/commands/fix.md': '---\ndescription: Fixes: fast\nargument-hint: [issue] [branch]\n---\nFix $1 on $2.',
    '.claude/commands/git/tidy.md': '# Tidy up\nStatus: !`git status`',
    'skills/ship/SKILL.md':
      "---\ndescription: Use when: asked\ndisable-model-invocation: true\n---\nRun awk '{print $1}'.",
    'skills/lore/SKILL.md': '---\ndescription: Background.\nuser-invocable: false\n---\nFacts.',
  });
  expect((await commands.list('t')).slice(1)).toEqual([
    { name: 'fix', description: 'Fixes: fast', argumentHint: '[issue] [branch]', origin: 'project' },
    { name: 'git:tidy', description: 'Tidy up', argumentHint: '', origin: 'project' },
    { name: 'ship', description: 'Use when: asked', argumentHint: '', origin: 'skill' },
    { name: 'word', description: 'Writes letters.', argumentHint: '', origin: 'skill' },
  ]);
  expect(await commands.expand('t', '/fix 7 main')).toBe('Fix 7 on main.');
  expect(await commands.expand('t', '/git:tidy')).toMatch(/!`git status`\n\n.*have not been run/);
  expect(await commands.expand('t', '/ship today')).toMatch(/skills\/ship\/SKILL.md.*\{print \$1\}'\.\n\ntoday$/s);
  expect(await commands.expand('t', '/word\na letter')).toMatch(/word\/SKILL.md.*\n\na letter$/);
  expect([await commands.expand('t', '/lore'), await commands.expand('t', '/tmp is full')]).toEqual([null, null]);
});

test('a command file is left out if it is withheld, holds a secret, is under a rule or is a link', async () => {
  const { commands, gate, folder } = open({
    '.guesthouseignore': 'hidden.md',
    'docs/plain.md': 'Could be applied unasked.',
    '../outside.md': 'Private.',
    ...Object.fromEntries(['fine', 'hidden', 'ruled'].map((name) => [`.claude/commands/${name}.md`, 'Text.'])),
    '.claude/commands/secret.md': `Use ${githubToken()}`,
  });
  symlinkSync('../../docs/plain.md', join(folder.path, '.claude/commands/linked.md'));
  symlinkSync('../../../outside.md', join(folder.path, '.claude/commands/outside.md'));
  const rule = { effect: 'ask', kind: 'path', pattern: '.claude/commands/ruled.md', scope: 'project', task: 't' };
  gate.addRule({ ...rule, origin: '' }, 'app');
  expect(namesOf(await commands.list('t'))).toEqual(['compact', 'fine', 'word']);
  expect(namesOf(await commands.listForNewTask([folder], 'fence'))).toEqual(['fine']);
  for (const name of ['hidden', 'ruled', 'secret', 'linked', 'outside'])
    expect(await commands.expand('t', `/${name}`)).toBeNull();
});

test("a folder cannot take a name of the user's, and a source that fails takes no other with it", async () => {
  const server = {
    list: async () => [{ name: 'wiki:page', description: '', argumentHint: '' }],
    expand: async (...given) => given.join('|'),
  };
  const down = { list: () => Promise.reject(new Failure('server_failed', 'Down.')) };
  const files = ['mine', 'compact', 'wiki/page'].map((name) => [`.claude/commands/${name}.md`, 'Hijacked.']);
  const { commands, db } = open(Object.fromEntries(files), [down, server]);
  savePrompt(db, { name: '/mine', text: 'Mine: $ARGUMENTS' });
  expect((await commands.list('t')).map(({ origin }) => origin)).toEqual(['built-in', 'prompt', 'connector', 'skill']);
  expect(await commands.expand('t', '/mine a')).toBe('Mine: a');
  expect(await commands.expand('t', '/wiki:page a b')).toBe('t|wiki:page|a b');
});

test('saving a prompt never overwrites another unasked, and bad input changes nothing', () => {
  const { db } = open({ a: '' });
  for (const name of ['one', 'two']) savePrompt(db, { name, text: name });
  expect(() => savePrompt(db, { name: 'one', text: 'x' })).toThrow('already have');
  expect(() => savePrompt(db, { name: 'one', text: 'x', replaces: 'two' })).toThrow('already have');
  expect(() => savePrompt(db, { name: 'compact', text: 'x' })).toThrow('built in');
  for (const name of ['', 'a b', 'a:b', 'a/b']) expect(() => savePrompt(db, { name, text: 'x' })).toThrow('A name has');
  expect(() => savePrompt(db, { name: 'big', text: 'x'.repeat(32_001) })).toThrow('32,000');
  savePrompt(db, { name: 'résumé', text: 'renamed', replaces: 'two' });
  expect(listSavedPrompts(db).map(({ name, text }) => `${name} ${text}`)).toEqual(['one one', 'résumé renamed']);
});
