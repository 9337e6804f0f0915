import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { sha256 } from '../../base/hash.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import type { Copy } from '../copy.ts';
import { runProgram } from '../guest/program.ts';
import type { Withholding } from '../host/withhold.ts';
import { toBytes } from '../names.ts';
import { FOLDER } from '../version.ts';
import { type Checkout, findCheckouts, inCheckout, inFolder } from './checkout.ts';
import { nameOfRepository, repositoryProgram } from './commits.ts';
import { filteredFiles } from './filtered.ts';
import { guestConfig, guestHook } from './guest-config.ts';
import { type History, type Refs, readHistory, readRefs } from './history.ts';
import { linesOf } from './lines.ts';
import { entriesOf, GITLINK } from './objects.ts';
import { outerRules } from './outer-rules.ts';
import { archiveOf, type Lists, packObjects, withNuls } from './payload.ts';
import {
  branchOf,
  commitsOf,
  type Given,
  markAbsent,
  type RepositoryRecord,
  repositoriesOf,
  saveGiven,
} from './records.ts';
import { ScratchObjects } from './scratch.ts';
import { Settings } from './settings.ts';
import { readIndex, stagedIn } from './staged.ts';

// Mirroring gives a copy git repositories of its own, in which `git status` says the same as in the real folder. No
// hook, program, address or credential of the user's goes in. The guest's repositories/update.py unpacks what is sent
// from here.

/** How many of the commits that the user's refs have moved away from are remembered. */
const MOST_EARLIER = 500;
const IN_PROGRESS = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD'];

interface Mirroring {
  copy: Copy;
  sandbox: Sandbox;
  rules: Withholding;
  signal?: AbortSignal;
}

/** A digest of everything that decides what the copy's repositories may hold. */
function withheldNow({ facts }: Copy): string {
  return sha256(JSON.stringify([facts.rules, facts.secrets?.map(({ path }) => path)])).slice(0, 24);
}

/** Whether something has been withheld or let in since the copy's repositories were last mirrored. */
export function holdsOtherHistory(copy: Copy): boolean {
  return copy.facts.git !== undefined && copy.facts.git.withheld !== withheldNow(copy);
}

function runIn(
  { copy, sandbox, signal }: Mirroring,
  path: string,
  argv: readonly string[],
  what: string,
  input?: AsyncIterable<Buffer>,
): Promise<Buffer> {
  const failure: ['git_failed', string] = ['git_failed', `The copy of ${nameOfRepository(copy, path)} ${what}`];
  return runProgram(sandbox, argv, {
    cwd: `${copy.guestPath}/${path}`,
    input,
    limit: 64 * 1024 * 1024,
    failure,
    signal,
  });
}

/**
 * What the sandbox has of a repository. For a copy from database format 3 or earlier, only the copy's facts record
 * that.
 */
function heldBySandbox({ facts }: Copy, checkout: Checkout, record: RepositoryRecord | undefined): Given | null {
  if (record) return record.isPresent ? record.given : null;
  if (checkout.path || !facts.git) return null;
  const { commit, branch, withheld = '' } = facts.git;
  const tips = commit ? [commit] : [];
  return {
    commit,
    branch,
    digest: '',
    withheld,
    tips,
    heads: tips.map((id) => ({ commit: id, inSandbox: id })),
    staged: [],
    inSandbox: { commit, refs: {}, tips },
  };
}

/**
 * Builds the files that make the sandbox's index and settings match the user's, and lists the staged blobs that they
 * name.
 */
async function describeWorkTree(
  { copy, sandbox, rules, signal }: Mirroring,
  scratch: ScratchObjects,
  history: History,
  settings: Settings,
): Promise<{ lists: Lists; staged: { id: string; path: string }[] }> {
  const { checkout } = history;
  const [index, entries] = await Promise.all([
    readIndex(checkout, settings, signal),
    entriesOf(history.place, history.commit),
  ]);
  const marked = new Set(copy.ledger.withheld().flatMap(({ path }) => inCheckout(checkout, path) ?? []));
  const goesIn = (path: string): boolean =>
    !marked.has(path) && rules.why(inFolder(checkout, path), entries.get(path)?.mode === GITLINK) === null;
  const staged = stagedIn(index, entries, goesIn);
  const nothing = '0'.repeat(checkout.format === 'sha1' ? 40 : 64);
  const assumed = index.entries.filter(({ path, isAssumedUnchanged }) => isAssumedUnchanged && goesIn(path));
  const lists: Lists = {
    ...Object.fromEntries(
      Object.entries(await outerRules(checkout, settings)).map(([name, text]) => [name, toBytes(text)]),
    ),
    'hooks/post-index-change': guestHook(repositoryProgram(sandbox, 'tidy')),
    'guesthouse/config': toBytes(guestConfig(checkout, settings, repositoryProgram(sandbox, 'filter'))),
    staged: withNuls([
      ...staged.removed.map((path) => `0 ${nothing} 0\t${path}`),
      ...staged.entries.map(({ mode, id, stage, path }) => `${mode} ${id} ${stage}\t${path}`),
    ]),
    intended: withNuls(staged.intended),
    assumed: withNuls(assumed.map(({ path }) => path)),
    skipped: withNuls(index.entries.flatMap(({ path, isSkipped }) => (isSkipped && goesIn(path) ? path : []))),
    withheld: withNuls([...new Set([...entries.keys(), ...marked])].filter((path) => !goesIn(path))),
    filtered: withNuls(await filteredFiles(copy, scratch, settings, index)),
    shallow: history.shallow.join('\n'),
  };
  // These files name paths and commits of the whole repository, so a folder below the top does not get them.
  for (const name of checkout.prefix ? [] : ['info/sparse-checkout', ...IN_PROGRESS]) {
    const text = await readFile(join(checkout.gitDirectory, name)).catch(() => null);
    if (text && (!IN_PROGRESS.includes(name) || history.tips.includes(String(text).trim()))) lists[name] = text;
  }
  const message = await readFile(join(checkout.gitDirectory, 'MERGE_MSG'), 'utf8').catch(() => '');
  // The message's comments list the files with conflicts, and some of those may be withheld.
  if (IN_PROGRESS.some((name) => name in lists)) lists.MERGE_MSG = message.replace(/^#.*\n?/gm, '');
  return { lists, staged: staged.entries.filter(({ mode }) => mode !== GITLINK).map(({ id, path }) => ({ id, path })) };
}

/** Maps the name of each ref that differs to its old and its new commit. */
function changedRefs(old: Record<string, string>, now: Record<string, string>): Record<string, (string | null)[]> {
  const names = [...new Set([...Object.keys(old), ...Object.keys(now)])].filter((name) => old[name] !== now[name]);
  return Object.fromEntries(names.map((name) => [name, [old[name] ?? null, now[name] ?? null]]));
}

/** The task's refs, for recreating them in a sandbox that replaces the one that had them. */
function ownRefs(copy: Copy, record: RepositoryRecord): RepositoryRecord['refs'] {
  const [{ tip, branch }] = linesOf(copy, record);
  const others = Object.entries(record.refs?.branches ?? {}).filter(([name]) => name !== branch);
  return { commit: tip, branch, branches: Object.fromEntries(others), stashes: record.refs?.stashes ?? [] };
}

/** Returns the most recent of the `earlier` items that are not in `now`, followed by `now`. */
function together<T>(earlier: readonly T[], now: readonly T[]): T[] {
  const current = new Map(now.filter(Boolean).map((item) => [JSON.stringify(item), item]));
  return [...earlier.filter((item) => !current.has(JSON.stringify(item))).slice(-MOST_EARLIER), ...current.values()];
}

async function update(
  context: Mirroring,
  checkout: Checkout,
  refs: Refs,
  digest: string,
  record: RepositoryRecord | undefined,
): Promise<Given> {
  const { copy, sandbox, rules, signal } = context;
  const { path, commit, branch } = checkout;
  const held = heldBySandbox(copy, checkout, record);
  const restored = !held && record && commitsOf(copy, path).size > 0 ? record : null;
  const earlier = held ?? restored?.given;
  const withheld = withheldNow(copy);

  await using scratch = new ScratchObjects(checkout);
  const merging = await Promise.all(
    IN_PROGRESS.map((name) => readFile(join(checkout.gitDirectory, name), 'utf8').catch(() => '')),
  );
  const others = [...(earlier?.tips ?? []), ...merging.flatMap((text) => text.match(/^\w{40,64}$/gm) ?? [])];
  const [history, settings] = await Promise.all([
    readHistory(scratch, refs, others, signal),
    Settings.read(checkout.top),
  ]);
  const { lists, staged } = await describeWorkTree(context, scratch, history, settings);
  const known = held
    ? [...held.inSandbox.tips, ...[held.inSandbox.commit].filter(Boolean).map((id) => `${id}^{tree}`)]
    : [];
  const listStandIns = ['git', 'replace', '--list', '--format=short'];
  const listed =
    held &&
    held.withheld !== withheld &&
    (await runIn(context, path, listStandIns, 'could not be checked for withheld files'));
  const objects = await packObjects(copy, scratch, rules, {
    history,
    news: [...history.tips, ...known.map((id) => `^${id}`)],
    staged,
    stagedBefore: held?.staged ?? [],
    withOwn: restored !== null,
    standIns: listed ? new Set(String(listed).split('\n').filter(Boolean)) : null,
    signal,
  });

  const ofHost = history.commit ? { [`refs/remotes/host/${branch || 'HEAD'}`]: [null, history.commit] } : {};
  const plan = {
    format: checkout.format,
    isPartial: checkout.isPartial,
    commit: history.commit,
    branch,
    previous: held && { commit: held.inSandbox.commit, branch: held.branch },
    refs: { ...changedRefs(held?.inSandbox.refs ?? {}, history.refs), ...ofHost },
    symbolicRefs: Object.fromEntries(Object.entries(refs.symbolic).filter(([, target]) => target in history.refs)),
    own: restored && ownRefs(copy, restored),
  };
  const archive = archiveOf(scratch, { ...lists, ...objects, plan: JSON.stringify(plan) });
  await runIn(context, path, repositoryProgram(sandbox, 'update'), 'could not be given its git history', archive);
  return {
    commit,
    branch,
    digest,
    withheld,
    tips: together(others, [commit, ...Object.keys(history.refs).map((name) => refs.ids[name] ?? '')]),
    heads: together(earlier?.heads ?? [], commit ? [{ commit, inSandbox: history.commit }] : []),
    staged: together(earlier?.staged ?? [], staged),
    inSandbox: {
      commit: history.commit,
      refs: history.refs,
      tips: together(earlier?.inSandbox.tips ?? [], history.tips),
    },
  };
}

/**
 * Records the user's branch that the work began on, which a branch will be based on. Until there is work, it is their
 * current branch.
 */
function noteBase(copy: Copy, { branch, commit }: Checkout, record: RepositoryRecord | undefined): void {
  const hasWork =
    copy.ledger.changed().length > 0 ||
    branchOf(copy, '') !== null ||
    linesOf(copy, record ?? { path: '', refs: null }).some(({ commits }) => commits.length > 0);
  const { base = copy.facts.git } = copy.facts;
  copy.remember({ base: hasWork && base ? { branch: base.branch, commit: base.commit } : { branch, commit } });
}

/**
 * Creates or updates the copy's repositories. Returns the paths of those that it created, and whether it updated any
 * other.
 */
export async function mirrorRepositories(
  copy: Copy,
  sandbox: Sandbox,
  rules: Withholding,
  signal?: AbortSignal,
): Promise<{ made: string[]; hasMoved: boolean }> {
  const context = { copy, sandbox, rules, signal };
  const result = { made: [] as string[], hasMoved: false };
  const checkouts = await findCheckouts(copy.folder.path, rules);
  if (checkouts.length === 0) return result;
  const records = repositoriesOf(copy);
  const withheld = withheldNow(copy);
  for (const { path } of records.filter(
    (each) => each.isPresent && !checkouts.some((other) => other.path === each.path),
  )) {
    // When a submodule is withheld, its history is removed too.
    await runIn(context, '', ['rm', '-rf', '--', `${path}/.git`], `could not be rid of the history of ${path}`);
    markAbsent(copy, path);
  }

  let failure: Failure | null = null;
  for (const checkout of checkouts.filter(({ path }) => !path || copy.ledger.get(path).guest === FOLDER)) {
    try {
      const record = records.find(({ path }) => path === checkout.path);
      const held = heldBySandbox(copy, checkout, record);
      const refs = await readRefs(checkout);
      const digest = sha256(JSON.stringify([checkout.commit, checkout.branch, refs]));
      if (held?.digest === digest && held.withheld === withheld) continue;
      if (!checkout.path) noteBase(copy, checkout, record);
      const given = await update(context, checkout, refs, digest, record);
      copy.stores.db.transaction(() => {
        saveGiven(copy, checkout.path, given);
        const git = { commit: given.inSandbox.commit, branch: given.branch, withheld: copy.facts.git?.withheld };
        if (!checkout.path) copy.remember({ git });
      });
      if (held) result.hasMoved = true;
      else result.made.push(checkout.path);
    } catch (error) {
      if (!(error instanceof Failure) || error.code !== 'git_failed') throw error;
      failure ??= error;
    }
  }
  if (failure) throw failure;
  if (copy.facts.git) copy.remember({ git: { ...copy.facts.git, withheld } });
  return result;
}
