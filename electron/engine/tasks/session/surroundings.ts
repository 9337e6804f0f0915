import { readConventions, type Source } from '../../agent/conventions.ts';
import type { Surroundings, Withheld } from '../../agent/instructions.ts';
import { settlesWithin } from '../../base/abort.ts';
import type { Copy } from '../../folders/copy.ts';
import { briefingOf } from '../../folders/git/briefing.ts';
import { type Checkout, findCheckouts } from '../../folders/git/checkout.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { overridesOf } from '../../folders/host/overrides.ts';
import { Withholding } from '../../folders/host/withhold.ts';
import { nameIn } from '../../folders/review.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Database } from '../../store/database.ts';
import type { Services } from '../services.ts';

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

async function rulesIn(db: Database, host: HostFolder): Promise<Withholding> {
  return Withholding.load(host, overridesOf(db, host.root));
}

async function sourceOf(db: Database, copy: Copy): Promise<Source & { copy: Copy; checkout?: Checkout }> {
  const { host, guestPath } = copy;
  const withholding = await rulesIn(db, host);
  const [checkout] = await findCheckouts(host.root, { submodules: [], hasTrackedFiles: withholding.hasTrackedFiles });
  const top = checkout?.prefix ? new HostFolder(checkout.top) : null;
  const above =
    top && checkout ? { host: top, withholding: await rulesIn(db, top), prefix: checkout.prefix } : undefined;
  return { copy, host, guestPath, withholding, checkout, above };
}

/**
 * The guides and skills of a task's folders as they are now, and what is withheld of those folders. The state of their
 * repositories goes with the user's request, since it differs from turn to turn.
 */
export async function conventionsOf(
  { db, chat, gate, builtInSkills }: Services,
  workspace: Workspace,
): Promise<Omit<Surroundings, 'unavailable'>> {
  const { task, copies } = workspace;
  const sources = await Promise.all(copies.map((copy) => sourceOf(db, copy)));
  const policy = gate.policy(task);
  // They describe the programs of the VM's image.
  const conventions = await readConventions(sources, policy, policy.isolation === 'vm' ? builtInSkills : []);
  await settlesWithin(workspace.scanned(), FIRST_SCAN_MS);
  for (const { copy, checkout, withholding } of chat.unansweredRequest(task) ? sources : [])
    if (checkout) chat.addToRequest(task, await briefingOf(copy, checkout, withholding));
  const hasRepository = sources.some(({ checkout }) => checkout);
  return { ...conventions, hasRepository, withheld: () => withheldFrom(workspace) };
}
