import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { plural } from '../../electron/protocol/format.ts';
import { BenchEngine } from './engine.ts';
import { comparisonRow, type ResultRow } from './report.ts';
import { createSourceTree } from './source-tree.ts';
import { type BenchSettings, measureMs, repeat, type Workspace } from './workspace.ts';

const run = promisify(execFile);

/** A person takes at least this long to decide, and the engine has caught up with the last write by then. */
const DECIDING_MS = 3500;
/** Of every 18 files, this deletes one, edits the others and adds two. That makes 20 changes. */
const EDIT_SCRIPT = `
import os
paths = sorted(os.path.join(top, name) for top, _, names in os.walk(".") for name in names)
for n, path in enumerate(paths):
    if n % 9 == 4:
        open(f"{path}.new", "wb").write(b"// New %d\\n" % n + open(path, "rb").read())
    if n % 18 == 0:
        os.remove(path)
    else:
        open(path, "a").write(f"// Edit {n}\\n")
`;

/** Times `work` on a disk that has nothing else to write. */
async function measureOnQuietDisk(folder: string, work: () => Promise<unknown>): Promise<number> {
  await run('sync', ['--file-system', folder]);
  return measureMs(work);
}

/** Compares an apply of 2,000 small changes, and its undo, with an rsync that is as durable and keeps backups too. */
export async function runApplyScenario(workspace: Workspace, { runs, scale }: BenchSettings): Promise<ResultRow[]> {
  const at = (name: string): string => join(workspace.base, name);
  const groups = Math.ceil(100 * scale);
  const changes = 20 * groups;
  const folder = await createSourceTree(at('ours'), 18 * groups);
  for (const name of ['old', 'new', 'baseline']) await run('cp', ['-a', folder, at(name)]);
  await run('python3', ['-c', EDIT_SCRIPT], { cwd: at('new') });
  const engine = await BenchEngine.start(workspace);

  const timeRsync = (source: string, round: number): Promise<number> => {
    const options = ['-a', '--fsync', '--delete', '--backup', `--backup-dir=${at(`backup-${source}-${round}`)}`];
    return measureOnQuietDisk(folder, () => run('rsync', [...options, `${at(source)}/`, `${at('baseline')}/`]));
  };
  const timeWrite = async (expected: string, write: () => Promise<{ applied: string[] }>): Promise<number> => {
    await sleep(DECIDING_MS);
    const time = await measureOnQuietDisk(folder, async () => {
      const { applied } = await write();
      if (applied.length !== changes) throw new Error(`Only ${applied.length} of ${changes} changes were written.`);
    });
    await run('diff', ['--recursive', '--brief', at(expected), folder]);
    return time;
  };
  const rounds = await repeat(runs, async (round) => {
    const task = await engine.createTask(folder);
    await engine.exec(task, `python3 -c '${EDIT_SCRIPT}'`);
    await engine.peer.call('changes/list', { task, refresh: true });
    const rsync = await timeRsync('new', round);
    const apply = await timeWrite('new', () => engine.peer.call('changes/apply', { task, yes: true }));
    const undo = await timeWrite('old', () => engine.peer.call('changes/undo', { task }));
    await engine.removeTask(task);
    return { apply, undo, rsync, rsyncBack: await timeRsync('old', round) };
  });
  const samples = (name: keyof (typeof rounds)[number]): number[] => rounds.map((times) => times[name]);
  const baseline = 'rsync --fsync with backups';
  return [
    comparisonRow(`Applying ${plural(changes, 'small file')}`, samples('apply'), baseline, samples('rsync'), 2),
    comparisonRow('Undoing that', samples('undo'), baseline, samples('rsyncBack'), 2),
  ];
}
