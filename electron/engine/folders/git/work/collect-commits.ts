import * as z from 'zod';
import { Failure } from '../../../../protocol/failure.ts';
import { LIMITS } from '../../../../protocol/limits.ts';
import { isFailure } from '../../../base/errors.ts';
import { parseJson } from '../../../base/json.ts';
import { getGuestScriptPath, getProgramPath } from '../../../sandbox/layout.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import type { StoredBlob } from '../../../store/blobs.ts';
import type { Copy } from '../../copy.ts';
import { getCollectableBytes, TOO_FULL_TO_COLLECT } from '../../guest/disk-space.ts';
import { streamGuestProgram } from '../../guest/program.ts';
import { getSignInContext } from '../../guest/sign-ins.ts';
import { decodePath, isValidPath, joinPath } from '../../state/paths.ts';
import { isChanged } from '../../state/reconcile.ts';
import { fileVersion } from '../../state/version.ts';
import { preserveIfSmall } from '../../storage/quota.ts';
import {
  addCommit,
  addPack,
  type CommitFile,
  findEarlierBase,
  listRepositories,
  listRepositoryStamps,
  listTaskCommits,
  markRepositoriesAbsent,
  type RepositoryRecord,
  saveRepositoryStamp,
  saveTaskRefs,
} from './records.ts';

const MAX_LISTING_BYTES = 64 * 1024 * 1024;
const MAX_MESSAGE_LENGTH = 64 * 1024;

const Id = z.string().regex(/^[0-9a-f]{40}([0-9a-f]{24})?$/);
const Text = (maxLength: number): z.ZodType<string> =>
  z.string().transform((text) => text.slice(0, maxLength).toWellFormed().replaceAll('\0', ''));
const Path = z.base64().transform((text) => decodePath(Buffer.from(text, 'base64')));
const Listing = z.object({
  refs: z.object({
    commit: Id.or(z.literal('')),
    branch: Text(1000),
    branches: z.record(z.string().max(1000), Id),
    stashes: z.array(z.object({ commit: Id, message: Text(1000) })),
  }),
  commits: z.array(
    z.object({
      id: Id,
      parents: z.array(Id).max(100),
      date: z
        .string()
        .regex(/^\d{1,10} [+-](0\d|1[0-4])[0-5]\d$/)
        .catch('0 +0000'),
      message: Text(MAX_MESSAGE_LENGTH),
      files: z.array(
        z.tuple([Path.refine(isValidPath), z.enum(['000000', '100644', '100755', '120000', '160000']), Id]),
      ),
    }),
  ),
});
type Listing = z.infer<typeof Listing>;

export function repositoryName({ folder }: Copy, path: string): string {
  return path ? `${folder.name}/${path}` : folder.name;
}

/** The command line that runs the guest's program for repositories. */
export function repositoryProgram(sandbox: Sandbox, command: 'update' | 'collect' | 'filter' | 'tidy'): string[] {
  return [getProgramPath(sandbox, 'python3'), '-ISB', getGuestScriptPath(sandbox, 'repositories'), command];
}

/** Parses the first line of the output as the list of commits, and stores the rest as a pack. */
async function receiveCommits(
  copy: Copy,
  output: AsyncGenerator<Buffer>,
  what: string,
): Promise<[Listing, StoredBlob | null]> {
  const line: Buffer[] = [];
  let rest: Buffer | null = null;
  for (let size = 0; rest === null && size < MAX_LISTING_BYTES; ) {
    const { done, value } = await output.next();
    if (done) break;
    const end = value.indexOf('\n');
    line.push(end < 0 ? value : value.subarray(0, end));
    if (end >= 0) rest = value.subarray(end + 1);
    size += value.length;
  }
  const listing = parseJson(Buffer.concat(line), Listing);
  if (!listing) throw new Failure('git_failed', `${what}: there are too many, or one of them is malformed.`);
  if (listing.commits.length === 0) {
    for await (const _ of output);
    return [listing, null];
  }
  let budget = await getCollectableBytes(copy);
  async function* pack(start: Buffer): AsyncGenerator<Buffer> {
    yield start;
    for await (const chunk of output) {
      budget -= chunk.length;
      if (budget < 0) throw new Failure('disk_full', TOO_FULL_TO_COLLECT);
      yield chunk;
    }
  }
  return [listing, await copy.stores.blobs.add(pack(rest ?? Buffer.alloc(0)))];
}

/**
 * Adds to each file of a commit the user's version that the task was working on. The commit may also hold the user's
 * uncommitted edits, as after `git commit -a`, and this version is how they are later separated from the task's.
 */
async function withBases(
  copy: Copy,
  repository: string,
  files: Listing['commits'][number]['files'],
): Promise<CommitFile[]> {
  const result: CommitFile[] = [];
  for (const [path, mode, id] of files) {
    const entry = mode === '000000' ? null : { mode, id };
    const state = copy.ledger.get(joinPath(repository, path));
    const now = { base: isChanged(state) || state.withheld ? state.base : state.guest, createdAt: Date.now() };
    const { base, createdAt } = (entry && findEarlierBase(copy, repository, path, id)) || now;
    await preserveIfSmall(copy, state.path, base);
    result.push({ path, entry, base, createdAt });
  }
  return result;
}

async function collectRepository(
  copy: Copy,
  sandbox: Sandbox,
  repository: RepositoryRecord,
  stamp: string,
  signal?: AbortSignal,
): Promise<void> {
  const { path, given } = repository;
  const what = `The commits in the copy of ${repositoryName(copy, path)} could not be collected`;
  const known = [...given.inSandbox.tips, ...listTaskCommits(copy, path).keys()];
  const signIn = JSON.stringify(getSignInContext(copy.stores.db, copy.task));
  const output = streamGuestProgram(sandbox, [...repositoryProgram(sandbox, 'collect'), signIn], {
    cwd: `${copy.guestPath}/${path}`,
    input: [Buffer.from(known.join('\n'))],
    limit: LIMITS.collectedFile,
    failure: ['git_failed', what],
    signal,
  });
  const [{ refs, commits }, pack] = await receiveCommits(copy, output, what).finally(() => output.return(undefined));
  const files: CommitFile[][] = [];
  for (const commit of commits) files.push(await withBases(copy, path, commit.files));
  const branches = Object.entries(refs.branches).filter(
    ([name, id]) => given.inSandbox.refs[`refs/heads/${name}`] !== id,
  );
  copy.stores.db.transaction(() => {
    if (pack) addPack(copy, path, fileVersion({ ...pack, mode: 0o600 }));
    for (const [index, commit] of commits.entries()) addCommit(copy, path, commit, files[index] ?? []);
    const commit = refs.commit === given.inSandbox.commit ? '' : refs.commit;
    saveTaskRefs(copy, path, { ...refs, commit, branches: Object.fromEntries(branches) });
    saveRepositoryStamp(copy, path, stamp);
  });
}

/**
 * Brings new commits to the host from each repository whose stamp has changed. A broken repository does not hold up the
 * changes: its problem is recorded, and with `retry` it is tried again.
 */
export async function collectCommits(
  copy: Copy,
  sandbox: Sandbox,
  stamps: ReadonlyMap<string, string | null>,
  { retry, signal }: { retry: boolean; signal?: AbortSignal },
): Promise<void> {
  for (const { path, stamp: known, problem } of listRepositoryStamps(copy)) {
    const stamp = stamps.get(path);
    // A repository that was deleted in the sandbox is recreated, with its commits, before the next turn.
    if (stamp === null) markRepositoriesAbsent(copy, path);
    if (!stamp || (stamp === known && !(retry && problem))) continue;
    const repository = listRepositories(copy).find((each) => each.path === path) as RepositoryRecord;
    try {
      await collectRepository(copy, sandbox, repository, stamp, signal);
    } catch (error) {
      if (!isFailure(error, 'git_failed') || signal?.aborted) throw error;
      if (stamp !== known || error.message !== problem) saveRepositoryStamp(copy, path, stamp, error.message);
    }
  }
}

/** Whether the sandbox dates from database format 3 or earlier and may hold commits, which were not collected then. */
export function mayHaveUncollectedCommits(copy: Copy): boolean {
  const { git, token, ownCommits } = copy.facts;
  return git !== undefined && token !== undefined && ownCommits?.length !== 0 && listRepositories(copy).length === 0;
}
