import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { vi } from 'vitest';
import { privateKey } from '../../electron/engine/folders/testing/secrets.ts';
import { git, writeFiles } from './world.ts';

/**
 * Makes a repository with secrets in its files, history and remote, and with a staged edit. Its hooks create the file
 * `marker` when anyone but the test itself runs them.
 */
export function createHookedRepository(suite) {
  const folder = suite.folder('repository', {
    'a.txt': 'a\n',
    'b.txt': 'b\n',
    '.gitignore': '*.log\n',
    'leaked.log': 'planted-leak\n',
    'empty.key': '',
    'kept.log': 'tracked\n',
    '.env': 'TOKEN=planted-old\n',
    'deploy.txt': `planted\n${privateKey()}`,
  });
  const marker = join(folder, '../hook-ran');
  git(folder, 'init', '-q', '--initial-branch=main');
  git(folder, 'add', '-f', '.');
  git(folder, 'commit', '-qm', 'First');
  writeFiles(folder, { '.env': 'TOKEN=planted-new\n' });
  git(folder, 'rm', '-q', '--cached', 'leaked.log');
  git(folder, 'commit', '-qam', 'Second');
  git(folder, 'tag', 'v1');
  git(folder, 'remote', 'add', 'origin', 'https://user:planted-password@example.invalid/r.git');
  writeFiles(folder, { 'b.txt': 'staged\n', 'other.log': 'ignored\n' });
  git(folder, 'add', 'b.txt');
  for (const hook of ['reference-transaction', 'pre-commit']) {
    writeFileSync(join(folder, '.git/hooks', hook), `#!/bin/sh\n[ -n "$GIT_ASKED_BY_TEST" ] || touch ${marker}\n`, {
      mode: 0o755,
    });
  }
  vi.stubEnv('GIT_ASKED_BY_TEST', '1');
  return { folder, marker };
}
