import type { HeldPath } from '../../../protocol/changes.ts';
import { getProgramPath } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { WITHHOLD_REASONS, type WithholdingRules } from '../host/withholding/rules.ts';
import { decodePath, encodePath, isValidPath } from '../state/paths.ts';
import { protocolViolation } from './channel.ts';
import { fetchPaths } from './collect.ts';
import type { FileService } from './file-service.ts';
import { runGuestProgram } from './program.ts';

/** Fetches the withheld files at or below a path of the sandbox's copy, so that they become changes. */
export async function pullWithheldFiles(
  copy: Copy,
  sandbox: Sandbox,
  files: FileService,
  rules: WithholdingRules,
  top: string,
): Promise<{ pulled: string[]; held: HeldPath[] }> {
  const script = 'xargs -0 -I {} "$0" {} -name .git -prune -o \\( -type f -o -type l \\) -print0 2>/dev/null; true';
  const listing = await runGuestProgram(sandbox, ['sh', '-c', script, getProgramPath(sandbox, 'find')], {
    cwd: copy.guestPath,
    input: [encodePath(`./${top}\0`)],
    limit: 8 * 1024 * 1024,
    failure: ['sync_failed', `"${top}" could not be listed`],
  });
  const wanted: string[] = [];
  const held: HeldPath[] = [];
  for (const line of decodePath(listing).split('\0').slice(0, -1)) {
    const path = line.slice(2);
    if (!isValidPath(path) || !`${path}/`.startsWith(`${top}/`))
      throw protocolViolation('a path that was not asked for');
    const why = rules.getReason(path, false);
    if (why === null || why === WITHHOLD_REASONS.git || copy.ledger.get(path).guest !== null) continue;
    const isFree = !copy.ledger.get(path).withheld && (await copy.host.stat(path).catch(() => undefined)) === null;
    if (isFree) wanted.push(path);
    else
      held.push({
        path,
        reason: `Your folder has a withheld file here (${why.toLowerCase()}), which is never changed. Let it in first.`,
      });
  }
  const refused = await fetchPaths(copy, files, wanted, { pulled: true });
  const fetched = new Set(wanted);
  const missed = new Set(refused.map(({ path }) => path));
  // These paths are not withheld. They were left because they could not be collected, and a pull cannot change that.
  const uncollectable = (copy.facts.left ?? []).filter(
    ({ path, folder }) =>
      (`${path}/`.startsWith(`${top}/`) || top.startsWith(`${path}/`)) &&
      !fetched.has(path) &&
      (rules.getReason(path, folder) === null || copy.ledger.get(path).guest !== null),
  );
  return {
    pulled: wanted.filter((path) => !missed.has(path)),
    held: [...held, ...refused, ...uncollectable].map(({ path, reason }) => ({ path, reason })),
  };
}
