import { join } from 'node:path';
import { Failure } from '../../../../protocol/failure.ts';
import type { GitConfig } from '../host/config.ts';
import type { TreeChanges } from '../host/objects.ts';
import { configOverrides, git, joinWithNuls, tryGit } from '../host/run.ts';
import type { ScratchObjects } from '../host/scratch.ts';

const AGENT = { name: 'Guesthouse agent', email: 'agent@guesthouse.invalid' };
const TRAILER = `Co-authored-by: ${AGENT.name} <${AGENT.email}>`;
/** This is long enough for the user to type a signing key's passphrase. */
const SIGNING_TIMEOUT_MS = 120_000;

function withTrailer(message: string): string {
  const text = message.trim() || 'Work from Guesthouse';
  if (text.split('\n').includes(TRAILER)) return `${text}\n`;
  const endsInTrailers = /\n\n([\w-]+: .*(\n|$))+$/.test(text);
  return `${text}\n${endsInTrailers ? '' : '\n'}${TRAILER}\n`;
}

/** Makes commits in a temporary object store, in the user's name. */
export class CommitWriter {
  /** Messages for the user about commits that could not be made as their settings ask. */
  readonly notes = new Set<string>();
  readonly #scratch: ScratchObjects;
  readonly #index: Record<string, string>;
  #identity: Record<string, string> | null = null;
  #signs: boolean;

  constructor(scratch: ScratchObjects, settings: GitConfig) {
    this.#scratch = scratch;
    this.#signs = settings.isOn('commit.gpgsign');
    const off = ['core.sparseCheckout', 'core.splitIndex', 'index.sparse', 'core.ignoreCase'];
    this.#index = {
      GIT_INDEX_FILE: join(scratch.directory, 'index'),
      ...configOverrides(off.map((name) => [name, 'false'])),
    };
  }

  async getTree(commit: string): Promise<string> {
    return commit
      ? git(this.#scratch.place, ['rev-parse', `${commit}^{tree}`])
      : this.#scratch.write('tree', Buffer.alloc(0));
  }

  /** Writes the tree of a commit with these changes applied, and returns its id. */
  async writeTree(commit: string, changes: TreeChanges): Promise<string> {
    if (changes.size === 0) return this.getTree(commit);
    const { place, checkout } = this.#scratch;
    const env = this.#index;
    const gone = `0 ${'0'.repeat(checkout.format === 'sha1' ? 40 : 64)}`;
    // Deletions go first, since a file can take a folder's name.
    const lines = [...changes]
      .toSorted(([, a], [, b]) => Number(a !== null) - Number(b !== null))
      .map(([path, entry]) => `${entry ? `${entry.mode} ${entry.id}` : gone} 0\t${checkout.prefix}${path}`);
    await git(place, ['read-tree', commit || '--empty'], { env });
    await git(place, ['update-index', '-z', '--index-info'], { env, input: [joinWithNuls(lines)] });
    // A partial clone may lack the blobs of unchanged files.
    return git(place, ['write-tree', '--missing-ok'], { env });
  }

  /** `date` is the author date, in git's raw format. */
  async commit(tree: string, parents: readonly string[], message: string, date?: string): Promise<string> {
    this.#identity ??= await this.#findIdentity();
    const args = ['commit-tree', tree, ...parents.flatMap((parent) => (parent ? ['-p', parent] : []))];
    const options = {
      input: [withTrailer(message)],
      env: { ...this.#identity, ...(date && { GIT_AUTHOR_DATE: `@${date}` }) },
    };
    if (this.#signs) {
      try {
        return await git(this.#scratch.place, [...args, '-S'], {
          ...options,
          signal: AbortSignal.timeout(SIGNING_TIMEOUT_MS),
        });
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        this.#signs = false;
        this.notes.add('The commits are not signed, because git could not use your signing key from here.');
      }
    }
    return git(this.#scratch.place, args, options);
  }

  async #findIdentity(): Promise<Record<string, string>> {
    const { top } = this.#scratch.checkout;
    const known = await Promise.all(['AUTHOR', 'COMMITTER'].map((role) => tryGit(top, 'var', `GIT_${role}_IDENT`)));
    if (!known.includes(null)) return {};
    this.notes.add(
      "Git does not know your name and email address, so the commits have the agent's. Set user.name and user.email.",
    );
    const { name, email } = AGENT;
    return { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email };
  }
}
