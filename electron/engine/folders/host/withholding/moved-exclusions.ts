import type { Stats } from 'node:fs';
import { sha256 } from '../../../base/hash.ts';
import type { Database } from '../../../store/database.ts';
import type { HostFolder } from '../folder.ts';
import { addMovedExclusion, listExcludedIdentities, toLastingIdentity, updateExcludedIdentity } from './overrides.ts';
import type { WithholdingRules } from './rules.ts';

/**
 * Keeps a path that the user excluded withheld when it is renamed, hard-linked, or moved along with the connected
 * folder.
 */
export class MovedExclusions {
  /** A hash of the identities that were excluded when the walk began. */
  readonly fingerprint: string;
  readonly #db: Database;
  readonly #host: HostFolder;
  readonly #rules: WithholdingRules;
  readonly #identities: Set<string>;

  constructor(db: Database, host: HostFolder, rules: WithholdingRules) {
    this.#db = db;
    this.#host = host;
    this.#rules = rules;
    this.#identities = new Set(listExcludedIdentities(db));
    this.fingerprint = sha256([...this.#identities].sort().join());
  }

  /**
   * Call this for each path of a walk, before asking the withholding rules. A moved file's new path gets its own
   * override.
   */
  track(path: string, stats: Stats): void {
    const identity = toLastingIdentity(stats);
    if (identity === null || this.#rules.isIncluded(path)) return;
    const [db, { root }] = [this.#db, this.#host];
    const isKnown = this.#identities.has(identity);
    if (this.#rules.isExcluded(path, stats.isDirectory())) {
      // Most editors save by creating a new file, which has a new identity.
      if (!isKnown && updateExcludedIdentity(db, { root, path, identity })) this.#identities.add(identity);
    } else if (isKnown && !this.#rules.moved.has(path)) {
      this.#rules.moved.add(path);
      addMovedExclusion(db, { root, path, identity }, !stats.isDirectory() && stats.nlink !== 1);
    }
  }
}
