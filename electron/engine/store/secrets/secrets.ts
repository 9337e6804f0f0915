import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import pLimit from 'p-limit';
import * as z from 'zod';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { getOrCreate } from '../../base/collections.ts';
import { replaceFileSync } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { removeWithRetrySync } from '../../base/held-files.ts';
import type { Keychain } from './keychain.ts';

const VERSION = 1;
const INSTEAD = 'To keep secrets in a file instead, restart Guesthouse with GUESTHOUSE_KEYCHAIN=off.';

const ByName = z.record(z.string(), z.string()).transform((record) => new Map(Object.entries(record)));
const Contents = z.object({
  /** The secrets that are kept in this file, by name. */
  secrets: ByName.prefault({}),
  /** The keychain accounts of the other secrets, by name. */
  accounts: ByName.prefault({}),
  /** Keychain accounts that are no longer in use, and are still to be deleted. */
  stale: z.array(z.string()).prefault([]),
});
type Contents = z.infer<typeof Contents>;

/**
 * Provider keys and other secrets: in the system's keychain, or where there is none, in a file that only its owner can
 * read. The file always says which exist, so a locked keychain is never mistaken for an empty one.
 */
export class Secrets {
  readonly #path: string;
  readonly #keychain: Keychain | null;
  /** Every keychain account that this data folder makes ends with this. */
  readonly #suffix: string;
  /** The values by account. An account's value never changes, so the keychain is asked for it once. */
  readonly #cache = new Map<string, Promise<string>>();
  readonly #writeQueue = pLimit(1);

  constructor(path: string, keychain: Keychain | null = null) {
    this.#path = path;
    this.#keychain = keychain;
    this.#suffix = `@${sha256(path).slice(0, 12)}`;
  }

  /** Where secrets are kept, as a sentence. */
  async describe(): Promise<string> {
    return (await this.check()).detail;
  }

  async check(): Promise<{ ok: boolean; detail: string }> {
    const state = await this.#keychain?.state();
    const file = `unencrypted in ${this.#path}, which only your account can read.`;
    if (state === 'silent')
      return { ok: false, detail: `Your system's keychain does not answer, so no key can be stored now. ${INSTEAD}` };
    if (state !== 'present')
      return {
        ok: true,
        detail: `${state ? 'No keychain was found' : 'The keychain is off'}. Keys are stored ${file}`,
      };
    const earlier = this.#read().secrets.size > 0 ? ` Until they are entered again, earlier ones stay ${file}` : '';
    return { ok: true, detail: `Keys are stored in your system's keychain.${earlier}` };
  }

  /** Never waits for the keychain. */
  has(name: string): boolean {
    const { secrets, accounts } = this.#read();
    return secrets.has(name) || accounts.has(name);
  }

  /** Fails with `keychain_unavailable` for a secret that exists and cannot be had now. */
  async get(name: string): Promise<string | null> {
    const { secrets, accounts } = this.#read();
    const account = accounts.get(name);
    if (account === undefined) return secrets.get(name) ?? null;
    const reading = getOrCreate(this.#cache, account, () => this.#fetch(name, account));
    return reading.catch((error) => {
      this.#cache.delete(account);
      throw error;
    });
  }

  /** An empty value forgets the secret. When this fails, the earlier value stays. */
  set(name: string, value: string): Promise<void> {
    return this.#writeQueue(async () => {
      if (!value && !this.has(name)) return;
      const keychain = this.#keychain && (await this.#keychain.state()) !== 'absent' ? this.#keychain : null;
      const account = value && keychain ? await this.#writeToKeychain(keychain, name, value) : null;
      this.#change(({ secrets, accounts, stale }) => {
        const old = accounts.get(name) ?? '';
        this.#cache.delete(old);
        // A copy of a data folder must not delete the entries of the original.
        if (old.endsWith(this.#suffix)) stale.push(old);
        secrets.delete(name);
        accounts.delete(name);
        if (account) accounts.set(name, account);
        else if (value) secrets.set(name, value);
      });
      if (keychain) await this.#deleteStaleAccounts(keychain);
    });
  }

  async #fetch(name: string, account: string): Promise<string> {
    const value = await this.#keychain?.call({ verb: 'read', account });
    if (value) return value;
    const problem = this.#keychain
      ? 'which does not have it now. Unlock it'
      : 'which is off. Unset GUESTHOUSE_KEYCHAIN';
    throw new Failure(
      'keychain_unavailable',
      `The secret "${name}" was stored in your system's keychain, ${problem}, or enter the secret again.`,
    );
  }

  /** Each value gets a new account, so that a write which is cut off, or lands late, cannot harm the value in use. */
  async #writeToKeychain(keychain: Keychain, name: string, value: string): Promise<string> {
    const account = `${name}.${randomBytes(4).toString('hex')}${this.#suffix}`;
    this.#change(({ stale }) => stale.push(account));
    try {
      if ((await keychain.call({ verb: 'write', account, value })) !== value)
        throw new Error("Your system's keychain did not keep it.");
    } catch (error) {
      throw new Failure('keychain_unavailable', `The secret was not stored. ${getErrorMessage(error)} ${INSTEAD}`);
    }
    this.#cache.set(account, Promise.resolve(value));
    return account;
  }

  /** What cannot be deleted now is tried again after the next change. */
  async #deleteStaleAccounts(keychain: Keychain): Promise<void> {
    for (const account of this.#read().stale.filter((each) => each.endsWith(this.#suffix))) {
      try {
        await keychain.call({ verb: 'delete', account });
      } catch {
        return;
      }
      this.#change(({ stale }) => stale.splice(stale.indexOf(account), 1));
    }
  }

  #change(change: (contents: Contents) => void): void {
    const contents = this.#read();
    change(contents);
    const [secrets, accounts] = [contents.secrets, contents.accounts].map((map) => Object.fromEntries(map));
    const inUse = new Set(contents.accounts.values());
    const stale = contents.stale.filter((account) => !inUse.has(account));

    // A file that is there already would keep its permissions.
    removeWithRetrySync(`${this.#path}.new`, { force: true });
    replaceFileSync(this.#path, JSON.stringify({ version: VERSION, secrets, accounts, stale }), {
      mode: 0o600,
      flush: true,
    });
  }

  #read(): Contents {
    if (!existsSync(this.#path)) return Contents.parse({});
    try {
      const contents = JSON.parse(readFileSync(this.#path, 'utf8'));
      if (!(contents.version > VERSION)) return Contents.parse(contents);
    } catch {
      // The parser's own message would quote the file.
      throw new Failure('model_not_configured', `${this.#path} cannot be read. Delete it and enter your keys again.`);
    }
    throw new Failure('data_too_new', `${this.#path} was written by a newer Guesthouse. Update Guesthouse.`);
  }
}
