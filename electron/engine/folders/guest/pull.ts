import type { Held } from '../../../protocol/changes.ts';
import { programIn } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { WHY, type Withholding } from '../host/withhold.ts';
import { fromBytes, isValidPath, toBytes } from '../names.ts';
import { garbled } from './channel.ts';
import { fetchPaths } from './collect.ts';
import { runProgram } from './program.ts';
import type { FileService } from './service.ts';

/** Fetches the withheld files at or below a path of the sandbox's copy, so that they become changes. */
export async function pull(
  copy: Copy,
  sandbox: Sandbox,
  files: FileService,
  rules: Withholding,
  top: string,
): Promise<{ pulled: string[]; held: Held[] }> {
  const script = 'xargs -0 -I {} "$0" {} -name .git -prune -o \\( -type f -o -type l \\) -print0 2>/dev/null; true';
  const listing = await runProgram(sandbox, ['sh', '-c', script, programIn(sandbox, 'find')], {
    cwd: copy.guestPath,
    input: [toBytes(`./${top}\0`)],
    limit: 8 * 1024 * 1024,
    failure: ['sync_failed', `"${top}" could not be listed`],
  });
  const wanted: string[] = [];
  const held: Held[] = [];
  for (const line of fromBytes(listing).split('\0').slice(0, -1)) {
    const path = line.slice(2);
    if (!isValidPath(path) || !`${path}/`.startsWith(`${top}/`)) throw garbled('a path that was not asked for');
    const why = rules.why(path, false);
    if (why === null || why === WHY.git || copy.ledger.get(path).guest !== null) continue;
    const isFree = !copy.ledger.get(path).withheld && (await copy.host.stat(path).catch(() => undefined)) === null;
    if (isFree) wanted.push(path);
    else
      held.push({
        path,
        reason: `Your folder has a withheld file here (${why.toLowerCase()}), which is never changed. Let it in first.`,
      });
  }
  const refused = await fetchPaths(copy, files, wanted, { pulled: true });
  const missed = new Set(refused.map(({ path }) => path));
  return {
    pulled: wanted.filter((path) => !missed.has(path)),
    held: [...held, ...refused.map(({ path, reason }) => ({ path, reason }))],
  };
}
