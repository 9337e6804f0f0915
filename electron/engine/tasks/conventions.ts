import { readConventions } from '../agent/conventions.ts';
import type { Surroundings, Withheld } from '../agent/instructions.ts';
import { overridesOf } from '../folders/host/overrides.ts';
import { Withholding } from '../folders/host/withhold.ts';
import { nameIn } from '../folders/review.ts';
import type { Workspace } from '../folders/workspace.ts';
import { settlesWithin } from '../sandbox/deadline.ts';
import type { Context } from './context.ts';

/** How long a first request waits to learn what is withheld. After a longer scan, the next request tells. */
const FIRST_SCAN_MS = 3000;

function withheldFrom({ copies }: Workspace): Withheld {
  return {
    secrets: copies.flatMap((copy) =>
      (copy.facts.secrets ?? []).map(({ path, reason }) => ({ path: nameIn(copies, copy, path), reason })),
    ),
    keptOut: copies.reduce((sum, { facts }) => sum + (facts.keptOut ?? 0), 0),
  };
}

/** The guides and skills of a task's folders as they are now, and what is withheld of those folders. */
export async function conventionsOf(
  { db, gate, builtInSkills }: Context,
  workspace: Workspace,
): Promise<Omit<Surroundings, 'unavailable'>> {
  const sources = await Promise.all(
    workspace.copies.map(async ({ host, guestPath, folder }) => ({
      host,
      guestPath,
      withholding: await Withholding.load(host, overridesOf(db, folder.path)),
    })),
  );
  const policy = gate.policy(workspace.task);
  // They describe the programs of the VM's image.
  const conventions = await readConventions(sources, policy, policy.isolation === 'vm' ? builtInSkills : []);
  await settlesWithin(workspace.scanned(), FIRST_SCAN_MS);
  return { ...conventions, withheld: () => withheldFrom(workspace) };
}
