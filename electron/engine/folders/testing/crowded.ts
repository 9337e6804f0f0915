// Watches and scans a folder, edits a file in one of its directories and starts a process. It is a separate program so
// that a test can limit its file descriptors.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Copy, loadCopies } from '../copy.ts';
import { FolderWatcher } from '../host/watcher.ts';
import { TASK, World } from './world.ts';

const [root = '', directory = ''] = process.argv.slice(2);
using world = new World({ root });
[world.copy] = loadCopies({ ...world.stores, io: undefined }, TASK) as [Copy];
// The system's own limit on watches may be lower than this needs. Then the test relies on scans alone.
let failed = false;
const onFailure = (reason: string): void => {
  if (!reason.includes('ENOSPC')) throw new Error(reason);
  failed = true;
};
const watcher = new FolderWatcher({ root, isWithheld: () => false, onHint() {}, onFailure });
await world.scan();
while (!failed && watcher.takeHints() === 'all') await sleep(20);

const path = `${directory}/a`;
const { host } = world.copy.ledger.get(path);
world.user({ [path]: 'edited' });
while (world.copy.ledger.get(path).host === host) {
  await sleep(20);
  const hints = watcher.takeHints();
  await world.scan(hints === 'all' ? {} : { only: hints });
}
const spawned = execFileSync('printf', ['yes'], { encoding: 'utf8' });
watcher.close();
const { ledger, facts } = world.copy;
console.log(JSON.stringify({ paths: ledger.count(), unavailable: facts.unavailable, spawned }));
