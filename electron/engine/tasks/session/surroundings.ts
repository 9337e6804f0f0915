import type { HeldPath } from '../../../protocol/changes.ts';
import { runsOnAppImage } from '../../agent/prompt/computer.ts';
import { type ConventionSource, readConventions } from '../../agent/prompt/conventions.ts';
import type { FolderBriefing, WithheldPaths } from '../../agent/prompt/system-prompt.ts';
import { settlesWithin } from '../../base/abort.ts';
import type { Copy } from '../../folders/copy.ts';
import { buildGitBriefing } from '../../folders/git/briefing.ts';
import { type Checkout, findCheckouts } from '../../folders/git/host/checkout.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { listOverrides } from '../../folders/host/withholding/overrides.ts';
import { WithholdingRules } from '../../folders/host/withholding/rules.ts';
import { listUncopiedPaths } from '../../folders/space/uncopied.ts';
import type { Workspace } from '../../folders/workspace.ts';
import type { Policy } from '../../gate/subject.ts';
import { findRestrictingPathRules } from '../../gate/verdict/paths.ts';
import type { Database } from '../../store/database.ts';
import { listUnavailablePaths, nameHeld } from '../changes/listing.ts';
import type { Services } from '../services.ts';
import { tellFolderNews } from './folder-notes.ts';

/** How long the first model request waits for the scan that finds what is withheld. A later request has it anyway. */
const FIRST_SCAN_MS = 3000;
/** How long after a turn's start its first request may wait to tell the user's changes. A later request tells them anyway. */
const NEXT_SCAN_MS = 400;

function listWithheld({ copies }: Workspace): WithheldPaths {
  return {
    secrets: copies.flatMap((copy) => nameHeld(copies, copy, copy.facts.secrets)),
    keptOut: copies.reduce((sum, { facts }) => sum + (facts.keptOut ?? 0), 0),
  };
}

async function loadWithholding(db: Database, host: HostFolder): Promise<WithholdingRules> {
  return WithholdingRules.load(host, listOverrides(db, host.root));
}

function listUncopied({ copies }: Workspace, policy: Policy): HeldPath[] {
  return copies.flatMap((copy) => {
    const mayName = ({ path }: HeldPath): boolean =>
      findRestrictingPathRules(`${copy.guestPath}/${path}`, policy).length === 0;
    return nameHeld(copies, copy, listUncopiedPaths(copy).filter(mayName));
  });
}

async function loadSource(db: Database, copy: Copy): Promise<ConventionSource & { copy: Copy; checkout?: Checkout }> {
  const { host, guestPath } = copy;
  const withholding = await loadWithholding(db, host);
  const [checkout] = await findCheckouts(host.root, { submodules: [], hasTrackedFiles: withholding.hasTrackedFiles });
  const top = checkout?.prefix ? new HostFolder(checkout.top) : null;
  const above =
    top && checkout ? { host: top, withholding: await loadWithholding(db, top), prefix: checkout.prefix } : undefined;
  return { copy, host, guestPath, withholding, checkout, above };
}

/**
 * Reads what the agent is told of the task's folders: their guides and skills, and what is withheld. The state of their
 * repositories, their top levels and the user's changes are added to the conversation instead, since those differ from
 * turn to turn. Call it as the turn's scan begins, and call its result just before each request to the model.
 */
export async function loadSurroundings(
  { db, chat, gate, builtInSkills }: Pick<Services, 'db' | 'chat' | 'gate' | 'builtInSkills'>,
  workspace: Workspace,
): Promise<() => FolderBriefing> {
  const { task, copies } = workspace;
  // What a slow scan finds is told with the first request after it.
  let hasLateNews = false;
  const scans = workspace.waitForNextScans().then(() => {
    hasLateNews = true;
  });
  const briefWait = workspace.hasScannedAhead ? null : settlesWithin(scans, NEXT_SCAN_MS);
  const sources = await Promise.all(copies.map((copy) => loadSource(db, copy)));
  const policy = gate.getPolicy(task);
  const skills = runsOnAppImage(policy) ? builtInSkills : [];
  const conventions = await readConventions(sources, policy, skills);
  await settlesWithin(workspace.waitForFirstScans(), FIRST_SCAN_MS);
  for (const { copy, checkout, withholding } of chat.unansweredRequest(task) ? sources : [])
    if (checkout) chat.addToRequest(task, await buildGitBriefing(copy, checkout, withholding));
  await briefWait;
  const tellNews = (inRequest: boolean): void => {
    hasLateNews = false;
    for (const source of sources)
      if (workspace.copies.includes(source.copy)) tellFolderNews(chat, source, gate.getPolicy(task), inRequest);
  };
  tellNews(true);
  const hasRepository = sources.some(({ checkout }) => checkout);
  const withheld = (): WithheldPaths => listWithheld(workspace);
  return () => {
    if (hasLateNews) tellNews(false);
    const unavailable = [...listUnavailablePaths(workspace), ...listUncopied(workspace, gate.getPolicy(task))];
    return { ...conventions, hasRepository, withheld, unavailable };
  };
}
