import pLimit from 'p-limit';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Provider } from '../../../protocol/models.ts';
import { sha256 } from '../../base/hash.ts';
import { findFreeName } from '../../base/names.ts';
import { type Database, newId } from '../../store/database.ts';
import type { Secrets } from '../../store/secrets/secrets.ts';
import { countTasksOnModelServer, linkTasksToModelServer } from '../../store/tables/tasks.ts';
import { parseWorkspaceId, readApiKey, storeApiKey } from './keys.ts';

const MAX_NAME_LENGTH = 60;
const VALID_NAME = /^(?!-)[\p{L}\p{M}\p{N} ._:@'()[\]-]+$/u;
const SELECT = 'SELECT id, name, provider, url, workspace, model, is_default AS isDefault FROM model_servers';

export interface StoredModelServer {
  id: string;
  name: string;
  provider: Provider;
  url: string;
  workspace: string | null;
  model: string | null;
  isDefault: number;
}

/** The caller has validated the URL and the key. An absent key is left unchanged, and an empty key is deleted. */
interface ServerFields {
  name?: string;
  url: string;
  key?: string;
  /** Like the key, it is left unchanged if absent and deleted if empty. */
  workspace?: string;
}

function normalizeName(name: string): string {
  return name.trim().normalize();
}

/** The stored model servers, with their keys. */
export class ModelServers {
  readonly #db: Database;
  readonly #secrets: Secrets;
  /** Changes run one at a time, since each waits for the keychain and its checks must still hold afterwards. */
  readonly #queue = pLimit(1);

  constructor(db: Database, secrets: Secrets) {
    this.#db = db;
    this.#secrets = secrets;
  }

  all(): StoredModelServer[] {
    return this.#db.all(`${SELECT} ORDER BY rowid`);
  }

  findById(id: string | null): StoredModelServer | null {
    return this.#db.get<StoredModelServer>(`${SELECT} WHERE id = ?`, id) ?? null;
  }

  find(name: string): StoredModelServer | null {
    return this.#db.get<StoredModelServer>(`${SELECT} WHERE name = ?`, normalizeName(name)) ?? null;
  }

  /** Throws if there is no such server, or if it does not belong to the given provider. */
  get(name: string, provider?: Provider): StoredModelServer {
    const server = this.find(name);
    if (!server)
      throw new Failure('not_found', `There is no model server "${name}". "guesthouse models servers" lists them.`);
    if (provider && provider !== server.provider)
      throw new Failure(
        'usage',
        `The server "${server.name}" is for ${server.provider}/ models, not ${provider}/ ones.`,
      );
    return server;
  }

  findDefault(provider: Provider): StoredModelServer | null {
    return this.#db.get<StoredModelServer>(`${SELECT} WHERE provider = ? AND is_default`, provider) ?? null;
  }

  /** Several servers can share a URL, as two accounts do. The default server is then preferred. */
  findByUrl(provider: Provider, url: string): StoredModelServer | null {
    const sql = `${SELECT} WHERE provider = ? AND url = ? ORDER BY is_default DESC, rowid LIMIT 1`;
    return this.#db.get<StoredModelServer>(sql, provider, url) ?? null;
  }

  isOnly({ id, provider }: StoredModelServer): boolean {
    return this.#db.get('SELECT 1 FROM model_servers WHERE provider = ? AND id != ?', provider, id) === undefined;
  }

  /** Returns the URL that a key from an environment variable has been used with. */
  findUrlOfKey(key: string): string | null {
    return this.#db.value('SELECT url FROM variable_keys WHERE hash = ?', sha256(key)) ?? null;
  }

  bindKeyToUrl(key: string, url: string): void {
    if (this.findUrlOfKey(key) !== url)
      this.#db.run('INSERT OR REPLACE INTO variable_keys VALUES (?, ?)', sha256(key), url);
  }

  countTasks({ id, url }: StoredModelServer): number {
    return countTasksOnModelServer(this.#db, id, url);
  }

  /** This never waits for the keychain. */
  hasKey({ id }: StoredModelServer): boolean {
    return this.#secrets.has(id);
  }

  readKey({ id, url }: StoredModelServer): Promise<string | null> {
    return readApiKey(this.#secrets, id, url);
  }

  /** A server without a name is named after its host. */
  add(provider: Provider, { name, url, key, workspace: given = '' }: ServerFields): Promise<StoredModelServer> {
    return this.#queue(async () => {
      if (this.all().length >= LIMITS.modelServers)
        throw new Failure('usage', `${LIMITS.modelServers} model servers are stored, which is the most. Remove one.`);
      const id = newId(provider);
      const chosen = name === undefined ? this.#pickUnusedName(url) : this.#validateName(name, id);
      const workspace = parseWorkspaceId(provider, given);
      await storeApiKey(this.#secrets, id, url, key ?? '');
      this.#db.transaction(() => {
        this.#db.run('INSERT INTO model_servers VALUES (?, ?, ?, ?, NULL, 0, ?)', id, chosen, provider, url, workspace);
        linkTasksToModelServer(this.#db, id, provider, url);
      });
      return { id, name: chosen, provider, url, workspace, model: null, isDefault: 0 };
    });
  }

  /** When the URL changes, neither the key, the workspace nor any task follows the server to the new URL. */
  edit(which: string, change: Partial<ServerFields>): Promise<void> {
    return this.#queue(async () => {
      const server = this.get(which);
      const { id, provider } = server;
      const { url = server.url, key = url === server.url ? undefined : '' } = change;
      const name = change.name === undefined ? server.name : this.#validateName(change.name, id);
      const kept = url === server.url ? server.workspace : null;
      const workspace = parseWorkspaceId(provider, change.workspace ?? kept ?? '');
      if (key !== undefined) await storeApiKey(this.#secrets, id, url, key);
      this.#db.transaction(() => {
        const sql = 'UPDATE model_servers SET name = ?1, url = ?2, workspace = ?3 WHERE id = ?4';
        this.#db.run(sql, name, url, workspace, id);
        linkTasksToModelServer(this.#db, id, provider, url);
      });
    });
  }

  remove(which: string): Promise<void> {
    return this.#queue(async () => {
      const { id } = this.get(which);
      await this.#secrets.set(id, '');
      this.#db.run('DELETE FROM model_servers WHERE id = ?', id);
    });
  }

  /**
   * Makes a server its provider's default and records the model chosen on it. Null leaves the provider without a
   * default.
   */
  makeDefault(provider: Provider, server: StoredModelServer | null, model: string): void {
    const sql = 'UPDATE model_servers SET is_default = id IS ?1, model = iif(id IS ?1, ?2, model) WHERE provider = ?3';
    this.#db.run(sql, server?.id ?? null, model, provider);
  }

  #validateName(given: string, id: string): string {
    const name = normalizeName(given);
    if (!VALID_NAME.test(name) || name.length > MAX_NAME_LENGTH) {
      throw new Failure(
        'usage',
        `A server's name has 1 to ${MAX_NAME_LENGTH} letters, digits, spaces and plain punctuation, like "work" or "Ollama at home".`,
      );
    }
    if ((this.find(name)?.id ?? id) !== id)
      throw new Failure('name_taken', `There is a model server "${name}" already. Choose another name.`);
    return name;
  }

  #pickUnusedName(url: string): string {
    const host = new URL(url).host.slice(0, MAX_NAME_LENGTH - 4);
    return findFreeName(host, (name) => this.find(name));
  }
}
