import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { plural } from '../../../protocol/format.ts';
import { joinFirstFew } from '../../base/names.ts';
import type { Copy } from '../copy.ts';
import type { WithholdingRules } from '../host/withholding/rules.ts';
import { inConflict } from '../state/reconcile.ts';
import type { Checkout } from './host/checkout.ts';
import { GitConfig, readFilterNames } from './host/config.ts';
import { isReachable } from './host/objects.ts';
import { tryGit } from './host/run.ts';
import { readStatus } from './host/status.ts';
import { getDeliveredBranch, listRepositories } from './work/records.ts';
import { listSandboxBranches } from './work/sandbox-branches.ts';

const MAX_NAMED = 20;
const STATUS_TIMEOUT_MS = 3000;
const OPERATIONS_IN_PROGRESS = {
  MERGE_HEAD: 'a merge',
  'rebase-merge': 'a rebase',
  'rebase-apply': 'a rebase',
  CHERRY_PICK_HEAD: 'a cherry-pick',
};

function formatList(items: readonly string[]): string {
  return joinFirstFew(
    items.map((item) => JSON.stringify(item)),
    MAX_NAMED,
  );
}

function describeHead({ branch, commit }: Pick<Checkout, 'branch' | 'commit'>): string {
  return branch ? `the branch ${JSON.stringify(branch)}` : `a detached HEAD (${commit.slice(0, 8)})`;
}

async function describeWorkTree(checkout: Checkout, rules: WithholdingRules): Promise<string | null> {
  const settings = await GitConfig.read(checkout.top);
  const status = await readStatus(checkout, settings, [], AbortSignal.timeout(STATUS_TIMEOUT_MS));
  const paths = [...status.keys()]
    .filter((path) => !rules.getReason(path.replace(/\/$/, ''), path.endsWith('/')))
    .sort();
  const edited = settings.filters.length > 0 ? paths.filter((path) => status.get(path) === ' M') : [];
  const unsure = edited.length > 0 ? await readFilterNames(join(checkout.top, checkout.prefix), edited) : new Map();
  const shown = paths.flatMap((path) => (unsure.has(path) ? [] : `${status.get(path)?.trim()} ${path || '.'}`));
  const perhaps = unsure.size > 0 ? ` Files with a filter may have changed: ${formatList([...unsure.keys()])}.` : '';
  return shown.length > 0
    ? `The user's working tree has uncommitted changes, which your copy has too: ${formatList(shown)}.${perhaps}`
    : perhaps.trim() || "The user's working tree is clean.";
}

async function describeHeadMovement({ facts }: Copy, checkout: Checkout): Promise<string | null> {
  const { top, prefix, commit, branch } = checkout;
  const told = facts.toldHead ?? (prefix ? undefined : facts.git);
  if (!told || (told.commit === commit && told.branch === branch)) return null;
  if (told.branch !== branch)
    return `Meanwhile the user has switched from ${describeHead(told)}, and your copy's files have followed.`;
  if (told.commit && !(await isReachable(top, told.commit, [commit]).catch(() => true)))
    return "Meanwhile the user has rewritten that branch, as by a rebase, and your copy's files have followed.";
  const range = [
    'rev-list',
    '--count',
    commit,
    ...(told.commit ? [`^${told.commit}`] : []),
    '--',
    ...(prefix ? ['.'] : []),
  ];
  const count = Number(await tryGit(join(top, prefix), ...range));
  return count > 0
    ? `Meanwhile the user has committed (${plural(count, 'commit')}), and your copy has those edits.`
    : null;
}

/** Describes a folder's repository for the model. The text goes along with each request of the user's. */
export async function buildGitBriefing(copy: Copy, checkout: Checkout, rules: WithholdingRules): Promise<string> {
  const { top, prefix, gitDirectory, commit, branch } = checkout;
  const [tree, headMovement, upstream] = await Promise.all([
    // The user's request must not fail just because `git status` did.
    describeWorkTree(checkout, rules).catch(() => null),
    describeHeadMovement(copy, checkout),
    tryGit(top, 'rev-parse', '--abbrev-ref', '@{upstream}'),
  ]);
  copy.updateFacts({ toldHead: { commit, branch } });
  const [own] = listSandboxBranches(copy, listRepositories(copy)[0]);
  const underWay = Object.entries(OPERATIONS_IN_PROGRESS).find(([name]) => existsSync(join(gitDirectory, name)))?.[1];
  const conflicts = copy.ledger.changed().flatMap((state) => (inConflict(state) && !state.withheld ? state.path : []));
  const taken = getDeliveredBranch(copy, '');
  const hostRef = `host/${branch || 'HEAD'}`;
  return [
    `Git in ${copy.guestPath}: the user is on ${describeHead(checkout)}${upstream ? `, which tracks ${upstream}` : ''}.`,
    !commit && 'It has no commit yet.',
    prefix &&
      `The folder is ${prefix} of a larger repository. Your history has only the commits that changed it, under other ids.`,
    underWay && `They are in the middle of ${underWay}.`,
    tree,
    headMovement,
    own.commits.length > 0 &&
      `You have ${own.commits.length} of your own commits on ${describeHead({ branch: own.branch, commit: own.tip })}.`,
    own.commits.length > 0 &&
      headMovement &&
      `Your HEAD stayed where it was, so the user's commits show as uncommitted edits. They are at ${hostRef}. To build on them: git add -A && git rebase --autostash --onto ${hostRef} ${own.commits[0]?.parents[0]?.slice(0, 12) ?? '--root'}`,
    conflicts.length > 0 &&
      `You have both changed these, and your copy lacks the user's edits to them: ${formatList(conflicts)}.`,
    taken &&
      `The user has taken your work as the branch ${JSON.stringify(taken.name)}, and can move it forward with whatever you do next.`,
  ]
    .filter(Boolean)
    .join(' ');
}
