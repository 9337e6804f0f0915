import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { Failure } from '../../protocol/failure.ts';

interface Contents {
  version: number;
  secrets: Record<string, string>;
}

const VERSION = 1;

/** Provider keys, in a file that only its owner can read. They stay out of the database and so out of its exports. */
export class Secrets {
  readonly #path: string;

  constructor(path: string) {
    this.#path = path;
  }

  /** Where secrets are kept, as a sentence. */
  async describe(): Promise<string> {
    return `Keys are stored unencrypted in ${this.#path}, which only your account can read.`;
  }

  async get(name: string): Promise<string | null> {
    return this.#read().secrets[name] ?? null;
  }

  /** An empty value forgets the secret. */
  async set(name: string, value: string): Promise<void> {
    const { secrets } = this.#read();
    if (value) secrets[name] = value;
    else delete secrets[name];
    writeFileSync(`${this.#path}.new`, JSON.stringify({ version: VERSION, secrets }), { mode: 0o600, flush: true });
    renameSync(`${this.#path}.new`, this.#path);
  }

  #read(): Contents {
    if (!existsSync(this.#path)) return { version: VERSION, secrets: {} };
    let contents: Contents;
    try {
      contents = JSON.parse(readFileSync(this.#path, 'utf8'));
    } catch {
      // The parser's own message would quote the file.
      throw new Failure('model_not_configured', `${this.#path} cannot be read. Delete it and enter your keys again.`);
    }
    if (contents.version > VERSION) {
      throw new Failure('data_too_new', `${this.#path} was written by a newer Guesthouse. Update Guesthouse.`);
    }
    return contents;
  }
}
