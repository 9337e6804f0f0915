import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../steps/run.ts';
import { chooseFiles, EXEMPT_LIST, findScripts, readExemptList } from './files.ts';

function createCheckout(files) {
  const root = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, text] of Object.entries({ [EXEMPT_LIST]: '', ...files })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text);
  }
  execFileSync('git', ['init', '--quiet'], { cwd: root });
  return root;
}

test.each([
  ['a.py', '', 'python'],
  ['a.sh', '', 'shell'],
  ['bin/tool', '#!/usr/bin/env python3\n', 'python'],
  ['.ci/deploy', '#!/usr/bin/env bash\n', 'shell'],
  ['hook.sample', '#!/bin/busybox sh\n', 'shell'],
  ['vm-images/guest/start', '# Starts it.\nset -e\n', 'shell'],
  ['vm-images/guest/save', '"""Saves it."""\n', 'python'],
  ['vm-images/guest/load', '# Loads it.\n\nimport os\n', 'python'],
  ['vm-images/guest/serve', '#!/usr/bin/env node\n', null],
  ['vm-images/guest/sudoers', 'Defaults env_keep\n', null],
  ['vm-images/guest/apt.conf', '', null],
  ['notes.md', 'Begin with\n#!/bin/sh\n', null],
  ['LICENSE', 'Terms\n', null],
])('%s, which begins with %j, has the language %s', (path, text, language) => {
  const expected = { python: [], shell: [], ...(language && { [language]: [path] }) };
  expect(findScripts(createCheckout({ [path]: text }))).toEqual(expected);
});

test('tracked and untracked files are checked, but not exempt, ignored or deleted files, or links', () => {
  const root = createCheckout({
    [EXEMPT_LIST]: '# A comment\r\nold.py\r\nold.sh\r\n',
    '.gitignore': 'dist/\n',
    ...Object.fromEntries(['old.py', 'old.sh', 'tracked.sh', 'deleted.sh', 'dist/built.py'].map((path) => [path, ''])),
  });
  execFileSync('git', ['add', '.'], { cwd: root });
  rmSync(join(root, 'deleted.sh'));
  writeFileSync(join(root, 'new é.py'), '');
  symlinkSync('old.sh', join(root, 'link.sh'));
  expect(chooseFiles(root)).toEqual({ ruff: ['new é.py'], mypy: ['new é.py'], shellcheck: ['tracked.sh'] });
});

test('Python tests are linted, and not type-checked', () => {
  const root = createCheckout({ 'e2e/test_a.py': '', 'electron/testing/fake.py': '', 'vm-images/a.py': '' });
  expect(chooseFiles(root)).toMatchObject({
    ruff: ['e2e/test_a.py', 'electron/testing/fake.py', 'vm-images/a.py'],
    mypy: ['vm-images/a.py'],
  });
});

test('every exempt file is a script that still exists', () => {
  expect(Object.values(findScripts(ROOT)).flat()).toEqual(expect.arrayContaining(readExemptList(ROOT)));
});
