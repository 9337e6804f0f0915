import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Failure } from '../../../../protocol/failure.ts';
import { isFailure } from '../../../base/errors.ts';
import { readTextOr } from '../../../base/files.ts';
import { sha256 } from '../../../base/hash.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import type { Copy } from '../../copy.ts';
import { runGuestProgram } from '../../guest/program.ts';
import type { WithholdingRules } from '../../host/withholding/rules.ts';
import { listTreeFiles, type TreeFile } from '../../image/erofs.ts';
import { encodePath } from '../../state/paths.ts';
import { FOLDER } from '../../state/version.ts';
import { listUnchangedFilteredFiles } from '../filters/unchanged-files.ts';
import { type Checkout, findCheckouts, toCheckoutPath, toFolderPath } from '../host/checkout.ts';
import { GitConfig } from '../host/config.ts';
import type { ObjectAtPath } from '../host/objects.ts';
import { EXECUTABLE, GITLINK, readTreeEntries } from '../host/objects.ts';
import { joinWithNuls } from '../host/run.ts';
import { ScratchObjects } from '../host/scratch.ts';
import { findStagedChanges, readIndex } from '../host/staged.ts';
import { repositoryName, repositoryProgram } from '../work/collect-commits.ts';
import {
  getDeliveredBranch,
  listRepositories,
  listTaskCommits,
  type MirroredState,
  markRepositoriesAbsent,
  type RepositoryRecord,
  saveMirroredState,
} from '../work/records.ts';
import { listSandboxBranches } from '../work/sandbox-branches.ts';
import { buildGuestConfig, buildGuestHook } from './guest-config.ts';
import { type HostRefs, type MirroredHistory, readHistory, readRefs } from './history.ts';
import { readOuterRules } from './outer-rules.ts';
import { type ArchiveFiles, createArchive, packObjects } from './payload.ts';
import { buildSeedIndex } from './seed-index.ts';

// Mirroring gives a copy git repositories of its own, in which `git status` says the same as in the real folder. No
// hook, program, address or credential of the user's goes in. The guest's repositories/update.py unpacks what is sent
// from here.

/** How many of the commits that the user's refs have moved away from are remembered. */
const MAX_REMEMBERED_COMMITS = 500;
const IN_PROGRESS = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD'];

interface MirrorContext {
  copy: Copy;
  sandbox: Sandbox;
  rules: WithholdingRules;
  /** The tree of the folder image, if the copy has just been made from it. */
  tree?: string;
  signal?: AbortSignal;
}

/** A digest of everything that decides what the copy's repositories may hold. */
function digestWithheld({ facts }: Copy): string {
  return sha256(JSON.stringify([facts.rules, facts.secrets?.map(({ path }) => path)])).slice(0, 24);
}

/** Whether something has been withheld or let in since the copy's repositories were last mirrored. */
export function hasWithholdingChanged(copy: Copy): boolean {
  return copy.facts.git !== undefined && copy.facts.git.withheld !== digestWithheld(copy);
}

function runInRepository(
  { copy, sandbox, signal }: MirrorContext,
  path: string,
  argv: readonly string[],
  what: string,
  input?: AsyncIterable<Buffer>,
): Promise<Buffer> {
  const failure: ['git_failed', string] = ['git_failed', `The copy of ${repositoryName(copy, path)} ${what}`];
  return runGuestProgram(sandbox, argv, {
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
function findMirroredState(
  { facts }: Copy,
  checkout: Checkout,
  record: RepositoryRecord | undefined,
): MirroredState | null {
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

/** Maps the paths of one repository to their files in the folder image. */
async function listImageFiles(tree: string, copy: Copy, checkout: Checkout): Promise<Map<string, TreeFile>> {
  const prefix = `${copy.folder.name}/${toFolderPath(checkout, '')}`;
  const files = [...listTreeFiles(await readFile(tree))].filter(({ path }) => path.startsWith(prefix));
  return new Map(files.map((file) => [file.path.slice(prefix.length), file]));
}

/**
 * Builds the files that make the sandbox's index and settings match the user's, and lists the staged blobs that they
 * name.
 */
async function describeWorkTree(
  { copy, sandbox, rules, tree, signal }: MirrorContext,
  scratch: ScratchObjects,
  history: MirroredHistory,
  settings: GitConfig,
): Promise<{ files: ArchiveFiles; staged: ObjectAtPath[] }> {
  const { checkout } = history;
  const [index, entries] = await Promise.all([
    readIndex(checkout, settings, signal),
    readTreeEntries(history.place, history.commit),
  ]);
  const marked = new Set(copy.ledger.withheld().flatMap(({ path }) => toCheckoutPath(checkout, path) ?? []));
  const goesIn = (path: string): boolean =>
    !marked.has(path) && rules.getReason(toFolderPath(checkout, path), entries.get(path)?.mode === GITLINK) === null;
  const staged = findStagedChanges(index, entries, goesIn);
  const nullId = '0'.repeat(checkout.format === 'sha1' ? 40 : 64);
  const assumed = index.entries.filter(({ path, isAssumedUnchanged }) => isAssumedUnchanged && goesIn(path));
  // Where the real folder's disk has no execute bits, only git's index knows which files are scripts.
  const hasModes = (await copy.getModeSupport()) === 'all';
  const scripts = hasModes ? [] : index.entries.filter(({ path, mode }) => mode === EXECUTABLE && goesIn(path));
  const files: ArchiveFiles = {
    ...Object.fromEntries(
      Object.entries(await readOuterRules(checkout, settings)).map(([name, text]) => [name, encodePath(text)]),
    ),
    'hooks/post-index-change': buildGuestHook(repositoryProgram(sandbox, 'tidy')),
    'guesthouse/config': encodePath(buildGuestConfig(checkout, settings, repositoryProgram(sandbox, 'filter'))),
    staged: joinWithNuls([
      ...staged.removed.map((path) => `0 ${nullId} 0\t${path}`),
      ...staged.entries.map(({ mode, id, stage, path }) => `${mode} ${id} ${stage}\t${path}`),
    ]),
    intended: joinWithNuls(staged.intended),
    assumed: joinWithNuls(assumed.map(({ path }) => path)),
    executable: joinWithNuls(scripts.map(({ path }) => path)),
    skipped: joinWithNuls(index.entries.flatMap(({ path, isSkipped }) => (isSkipped && goesIn(path) ? path : []))),
    withheld: joinWithNuls([...new Set([...entries.keys(), ...marked])].filter((path) => !goesIn(path))),
    filtered: joinWithNuls(await listUnchangedFilteredFiles(copy, scratch, settings, index)),
    shallow: history.shallow.join('\n'),
  };
  if (tree) files.index = buildSeedIndex(checkout, index, await listImageFiles(tree, copy, checkout));
  // These files name paths and commits of the whole repository, so a folder below the top does not get them.
  for (const name of checkout.prefix ? [] : ['info/sparse-checkout', ...IN_PROGRESS]) {
    const text = await readFile(join(checkout.gitDirectory, name)).catch(() => null);
    if (text && (!IN_PROGRESS.includes(name) || history.tips.includes(String(text).trim()))) files[name] = text;
  }
  const message = await readTextOr(join(checkout.gitDirectory, 'MERGE_MSG'), '');
  // The message's comments list the files with conflicts, and some of those may be withheld.
  if (IN_PROGRESS.some((name) => name in files)) files.MERGE_MSG = message.replace(/^#.*\n?/gm, '');
  return { files, staged: staged.entries.filter(({ mode }) => mode !== GITLINK).map(({ id, path }) => ({ id, path })) };
}

/** Maps the name of each ref that differs to its old and its new commit. */
function changedRefs(old: Record<string, string>, now: Record<string, string>): Record<string, (string | null)[]> {
  const names = [...new Set([...Object.keys(old), ...Object.keys(now)])].filter((name) => old[name] !== now[name]);
  return Object.fromEntries(names.map((name) => [name, [old[name] ?? null, now[name] ?? null]]));
}

/** The task's refs, for recreating them in a sandbox that replaces the one that had them. */
function buildTaskRefs(copy: Copy, record: RepositoryRecord): RepositoryRecord['refs'] {
  const [{ tip, branch }] = listSandboxBranches(copy, record);
  const others = Object.entries(record.refs?.branches ?? {}).filter(([name]) => name !== branch);
  return { commit: tip, branch, branches: Object.fromEntries(others), stashes: record.refs?.stashes ?? [] };
}

/** Returns the most recent of the `earlier` items that are not in `now`, followed by `now`. */
function mergeRecent<T>(earlier: readonly T[], now: readonly T[]): T[] {
  const current = new Map(now.filter(Boolean).map((item) => [JSON.stringify(item), item]));
  return [
    ...earlier.filter((item) => !current.has(JSON.stringify(item))).slice(-MAX_REMEMBERED_COMMITS),
    ...current.values(),
  ];
}

async function mirrorRepository(
  context: MirrorContext,
  checkout: Checkout,
  refs: HostRefs,
  digest: string,
  record: RepositoryRecord | undefined,
): Promise<MirroredState> {
  const { copy, sandbox, rules, signal } = context;
  const { path, commit, branch } = checkout;
  const mirrored = findMirroredState(copy, checkout, record);
  const restored = !mirrored && record && listTaskCommits(copy, path).size > 0 ? record : null;
  const earlier = mirrored ?? restored?.given;
  const withheld = digestWithheld(copy);

  await using scratch = new ScratchObjects(checkout);
  const merging = await Promise.all(IN_PROGRESS.map((name) => readTextOr(join(checkout.gitDirectory, name), '')));
  const others = [...(earlier?.tips ?? []), ...merging.flatMap((text) => text.match(/^\w{40,64}$/gm) ?? [])];
  const [history, settings] = await Promise.all([
    readHistory(scratch, refs, others, signal),
    GitConfig.read(checkout.top),
  ]);
  const { files: lists, staged } = await describeWorkTree(context, scratch, history, settings);
  const known = mirrored
    ? [...mirrored.inSandbox.tips, ...[mirrored.inSandbox.commit].filter(Boolean).map((id) => `${id}^{tree}`)]
    : [];
  const listStandIns = ['git', 'replace', '--list', '--format=short'];
  const listed =
    mirrored &&
    mirrored.withheld !== withheld &&
    (await runInRepository(context, path, listStandIns, 'could not be checked for withheld files'));
  const objects = await packObjects(copy, scratch, rules, {
    history,
    missing: [...history.tips, ...known.map((id) => `^${id}`)],
    staged,
    stagedBefore: mirrored?.staged ?? [],
    withTaskCommits: restored !== null,
    standIns: listed ? new Set(String(listed).split('\n').filter(Boolean)) : null,
    signal,
  });

  const hostRef = history.commit ? { [`refs/remotes/host/${branch || 'HEAD'}`]: [null, history.commit] } : {};
  const plan = {
    format: checkout.format,
    isPartial: checkout.isPartial,
    commit: history.commit,
    branch,
    previous: mirrored && { commit: mirrored.inSandbox.commit, branch: mirrored.branch },
    refs: { ...changedRefs(mirrored?.inSandbox.refs ?? {}, history.refs), ...hostRef },
    symbolicRefs: Object.fromEntries(Object.entries(refs.symbolic).filter(([, target]) => target in history.refs)),
    own: restored && buildTaskRefs(copy, restored),
  };
  const archive = createArchive(scratch, { ...lists, ...objects, plan: JSON.stringify(plan) });
  await runInRepository(
    context,
    path,
    repositoryProgram(sandbox, 'update'),
    'could not be given its git history',
    archive,
  );
  return {
    commit,
    branch,
    digest,
    withheld,
    tips: mergeRecent(others, [commit, ...Object.keys(history.refs).map((name) => refs.ids[name] ?? '')]),
    heads: mergeRecent(earlier?.heads ?? [], commit ? [{ commit, inSandbox: history.commit }] : []),
    staged: mergeRecent(earlier?.staged ?? [], staged),
    inSandbox: {
      commit: history.commit,
      refs: history.refs,
      tips: mergeRecent(earlier?.inSandbox.tips ?? [], history.tips),
    },
  };
}

/**
 * Records the user's branch that the work began on, which a branch will be based on. Until there is work, it is their
 * current branch.
 */
function recordBase(copy: Copy, { branch, commit }: Checkout, record: RepositoryRecord | undefined): void {
  const hasWork =
    copy.ledger.changed().length > 0 ||
    getDeliveredBranch(copy, '') !== null ||
    listSandboxBranches(copy, record).some(({ commits }) => commits.length > 0);
  const { base = copy.facts.git } = copy.facts;
  copy.updateFacts({ base: hasWork && base ? { branch: base.branch, commit: base.commit } : { branch, commit } });
}

/**
 * Creates or updates the copy's repositories. Returns the paths of those that it created, and whether it updated any
 * other.
 */
export async function mirrorRepositories(context: MirrorContext): Promise<{ made: string[]; hasMoved: boolean }> {
  const { copy, rules } = context;
  const result = { made: [] as string[], hasMoved: false };
  const checkouts = await findCheckouts(copy.folder.path, rules);
  if (checkouts.length === 0) return result;
  const records = listRepositories(copy);
  const withheld = digestWithheld(copy);
  for (const { path } of records.filter(
    (each) => each.isPresent && !checkouts.some((other) => other.path === each.path),
  )) {
    // When a submodule is withheld, its history is removed too.
    await runInRepository(
      context,
      '',
      ['rm', '-rf', '--', `${path}/.git`],
      `could not be rid of the history of ${path}`,
    );
    markRepositoriesAbsent(copy, path);
  }

  let failure: Failure | null = null;
  for (const checkout of checkouts.filter(({ path }) => !path || copy.ledger.get(path).guest === FOLDER)) {
    try {
      const record = records.find(({ path }) => path === checkout.path);
      const mirrored = findMirroredState(copy, checkout, record);
      const refs = await readRefs(checkout);
      const digest = sha256(JSON.stringify([checkout.commit, checkout.branch, refs]));
      if (mirrored?.digest === digest && mirrored.withheld === withheld) continue;
      if (!checkout.path) recordBase(copy, checkout, record);
      const given = await mirrorRepository(context, checkout, refs, digest, record);
      copy.stores.db.transaction(() => {
        saveMirroredState(copy, checkout.path, given);
        const git = { commit: given.inSandbox.commit, branch: given.branch, withheld: copy.facts.git?.withheld };
        if (!checkout.path) copy.updateFacts({ git });
      });
      if (mirrored) result.hasMoved = true;
      else result.made.push(checkout.path);
    } catch (error) {
      if (!isFailure(error, 'git_failed')) throw error;
      failure ??= error;
    }
  }
  if (failure) throw failure;
  if (copy.facts.git) copy.updateFacts({ git: { ...copy.facts.git, withheld } });
  return result;
}
