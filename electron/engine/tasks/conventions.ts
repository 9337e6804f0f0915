import { type Conventions, readConventions } from '../agent/conventions.ts';
import { overridesOf, Withholding } from '../folders/host/withhold.ts';
import type { Workspace } from '../folders/workspace.ts';
import type { Context } from './context.ts';

/** The guides and skills of a task's folders, as they are now. */
export async function conventionsOf({ db, gate, builtInSkills }: Context, workspace: Workspace): Promise<Conventions> {
  const sources = await Promise.all(
    workspace.copies.map(async ({ host, guestPath, folder }) => ({
      host,
      guestPath,
      withholding: await Withholding.load(host, overridesOf(db, folder.path)),
    })),
  );
  const policy = gate.policy(workspace.task);
  // They describe the programs of the VM's image.
  return readConventions(sources, policy, policy.isolation === 'vm' ? builtInSkills : []);
}
