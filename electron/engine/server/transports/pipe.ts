import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { KEY_FILE } from '../../../protocol/connection/handshake.ts';
import { Failure } from '../../../protocol/failure.ts';
import { removeWithRetrySync } from '../../base/held-files.ts';

/** Windows ignores file modes. A new folder is as open as its parent, which outside the user's profile means to everyone. */
function restrictToOwner(folder: string): void {
  const { SystemRoot = 'C:\\Windows', USERDOMAIN } = process.env;
  const account = [USERDOMAIN, userInfo().username].filter(Boolean).join('\\');
  const args = [folder, '/inheritance:r', '/grant:r', `${account}:(OI)(CI)F`];
  const result = spawnSync(join(SystemRoot, 'System32', 'icacls.exe'), args, {
    encoding: 'utf8',
    windowsHide: true,
    timeout: 30_000,
  });
  if (result.status === 0) return;
  throw new Failure(
    'engine_unreachable',
    `${folder} cannot be closed to other accounts: ${result.error?.message ?? result.stderr.trim()} ` +
      'Set GUESTHOUSE_HOME to a folder of your own on an NTFS disk.',
  );
}

/** Any account can list pipes, and make one of a free name. So each engine has a new name, and a key besides. */
export function newPipeName(): string {
  return `\\\\.\\pipe\\guesthouse-${randomBytes(16).toString('hex')}`;
}

/** Writes a new key in the data folder, where only its owner can read it. */
export function writeConnectionKey(home: string): Buffer {
  const folder = join(home, 'run');
  removeWithRetrySync(folder, { recursive: true, force: true });
  mkdirSync(folder, { mode: 0o700 });
  if (process.platform === 'win32') restrictToOwner(folder);
  const key = randomBytes(32);
  writeFileSync(join(folder, KEY_FILE), key, { mode: 0o600, flag: 'wx' });
  return key;
}
