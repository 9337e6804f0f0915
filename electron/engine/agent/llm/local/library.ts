import { existsSync, mkdirSync, statfsSync } from 'node:fs';
import { basename, isAbsolute, join } from 'node:path';
import * as z from 'zod';
import { Failure, getErrorMessage } from '../../../../protocol/failure.ts';
import { formatBytes } from '../../../../protocol/format.ts';
import { estimateModelMemory, type LocalModel } from '../../../../protocol/local-models.ts';
import { removeWithRetrySync } from '../../../base/held-files.ts';
import { findFreeName } from '../../../base/names.ts';
import type { Database } from '../../../store/database.ts';
import { fileSize } from '../../../store/database-file.ts';
import { downloadAndVerify, getPartialPath } from './download.ts';
import { readGguf } from './gguf.ts';
import { type HubClient, parseHubSource } from './hub.ts';

/**
 * A download must leave this much free, or a twentieth of its size if that is less, since the database shares the disk.
 */
const SPARE_BYTES = 256 * 1024 ** 2;

/** `sha256` is null for a file that the user added and we did not download. */
const Entry = z.object({ name: z.string(), source: z.string(), bytes: z.number(), sha256: z.string().nullable() });
type Entry = z.infer<typeof Entry>;

interface Transfer {
  abort: AbortController;
  checking: boolean;
  ended: Promise<void>;
}

/** The list of local models: those downloaded into our folder, and files that the user added. */
export class ModelLibrary {
  readonly #db: Database;
  readonly #directory: string;
  readonly #hub: HubClient;
  readonly #memory: number;
  readonly #onReady: (name: string) => void;
  readonly #transfers = new Map<string, Transfer>();
  readonly #problems = new Map<string, string>();

  constructor(db: Database, directory: string, hub: HubClient, memory: number, onReady: (name: string) => void) {
    this.#db = db;
    this.#directory = directory;
    this.#hub = hub;
    this.#memory = memory;
    this.#onReady = onReady;
  }

  get isBusy(): boolean {
    return this.#transfers.size > 0;
  }

  list(): LocalModel[] {
    return this.#entries().map((entry) => this.#describe(entry));
  }

  /** Returns a model's file, or throws if the model is not ready. */
  getReadyFile(name: string): string {
    const entry = this.#find(name);
    const { state } = this.#describe(entry);
    if (state === 'ready') return this.#getPath(entry);
    const why = {
      missing: `The file of local/${name} is not there: ${entry.source}. Put it back, or choose another model.`,
      paused: `local/${name} is not fully downloaded. Resume it in the model settings, or with "guesthouse local download ${name}".`,
    }[state as string];
    throw new Failure(
      'model_not_configured',
      why ?? `local/${name} is still being downloaded. Try again when it is here.`,
    );
  }

  /** Starts or resumes a download, and returns the model's name. `wanted` is a file on the hub or a model's name. */
  async download(wanted: string, force = false): Promise<string> {
    const source =
      this.#entries().find(({ name, sha256 }) => sha256 && name === wanted)?.source ?? parseHubSource(wanted);
    const known = (): Entry | undefined => this.#entries().find((entry) => entry.source === source);
    const needsNothing = (entry?: Entry): boolean => Boolean(entry && this.#describe(entry).state !== 'paused');
    const file = needsNothing(known()) ? null : await this.#hub.describe(source);
    // Nothing is awaited from here on, so two requests for one file cannot both start a download.
    const before = known();
    const name = before?.name ?? this.#pickUnusedName(source);
    if (!file || needsNothing(before)) return name;

    const entry = { name, source, ...file };
    const path = this.#getPath(entry);
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    if (before?.sha256 !== file.sha256)
      for (const old of [path, getPartialPath(path)]) removeWithRetrySync(old, { force: true });
    this.#checkDisk(file.bytes - fileSize(getPartialPath(path)));
    if (!force && !before && estimateModelMemory(file.bytes) > this.#memory) {
      throw new Failure(
        'memory_too_small',
        `${name} and a sandbox need about ${formatBytes(estimateModelMemory(file.bytes))} of memory, and this computer has ${formatBytes(this.#memory)}. It would be very slow, or not start.`,
      );
    }
    this.#save(entry);
    this.#start(entry, file.sha256);
    return name;
  }

  async pause(name: string): Promise<void> {
    const transfer = this.#transfers.get(this.#find(name).name);
    transfer?.abort.abort();
    await transfer?.ended;
  }

  async add(path: string): Promise<string> {
    if (!isAbsolute(path)) throw new Failure('usage', 'Give the whole path of the file.');
    try {
      if (!readGguf(path)) throw new Error('it is not a GGUF file');
    } catch (error) {
      const cause =
        (error as NodeJS.ErrnoException).code === 'ENOENT' ? 'there is no such file' : getErrorMessage(error);
      throw new Failure('usage', `${path} cannot be used as a model: ${cause}.`);
    }
    const name = this.#entries().find((entry) => this.#getPath(entry) === path)?.name;
    if (name) return name;
    const entry = { name: this.#pickUnusedName(path), source: path, bytes: fileSize(path), sha256: null };
    this.#save(entry);
    this.#onReady(entry.name);
    return entry.name;
  }

  async remove(name: string): Promise<void> {
    do await this.pause(name);
    while (this.#transfers.has(name));
    const entry = this.#find(name);
    // The files are deleted before the setting is written, so that this also works on a full disk.
    if (entry.sha256)
      for (const path of [this.#getPath(entry), getPartialPath(this.#getPath(entry))])
        removeWithRetrySync(path, { force: true });
    this.#problems.delete(name);
    this.#saveAll(this.#entries().filter((other) => other.name !== name));
  }

  #start(entry: Entry, sha256: string): void {
    const { name } = entry;
    const abort = new AbortController();
    const onChecking = (): void => {
      transfer.checking = true;
    };
    const ended = downloadAndVerify({
      ...entry,
      sha256,
      hub: this.#hub,
      path: this.#getPath(entry),
      signal: abort.signal,
      onChecking,
    })
      .then(() => this.#onReady(name))
      .catch((error: unknown) => abort.signal.aborted || this.#problems.set(name, getErrorMessage(error)))
      .then(() => {
        this.#transfers.delete(name);
        this.#db.emit({ type: 'model/updated' });
      });
    const transfer: Transfer = { abort, checking: false, ended };
    this.#problems.delete(name);
    this.#transfers.set(name, transfer);
  }

  #checkDisk(bytes: number): void {
    const reserved = this.list().reduce(
      (sum, each) => sum + (this.#transfers.has(each.name) ? each.bytes - each.received : 0),
      0,
    );
    const { bavail, bsize } = statfsSync(this.#directory);
    const [free, needed] = [Math.max(0, bavail * bsize - reserved), bytes + Math.min(SPARE_BYTES, bytes / 20)];
    if (free >= needed) return;
    throw new Failure(
      'disk_full',
      `The download needs ${formatBytes(needed)} in ${this.#directory}, and ${formatBytes(free)} are free. Make room, then try again.`,
    );
  }

  #describe(entry: Entry): LocalModel {
    const { name, source, bytes } = entry;
    const path = this.#getPath(entry);
    const own = entry.sha256 === null;
    const transfer = this.#transfers.get(name);
    const atRest = existsSync(path) ? 'ready' : own ? 'missing' : 'paused';
    const state = transfer ? (transfer.checking ? 'checking' : 'downloading') : atRest;
    const received = state === 'ready' || state === 'checking' ? bytes : own ? 0 : fileSize(getPartialPath(path));
    return { name, source, own, state, bytes, received, problem: this.#problems.get(name) ?? null };
  }

  #getPath({ name, source, sha256 }: Entry): string {
    return sha256 ? join(this.#directory, `${name}.gguf`) : source;
  }

  /**
   * Names a model after its file, avoiding other models' names (in any letter case) and files already in the folder.
   */
  #pickUnusedName(source: string): string {
    const stem =
      basename(source)
        .replace(/\.gguf$/i, '')
        .replace(/[^\w.+-]+/g, '-')
        .replace(/^\W+|\W+$/g, '') || 'model';
    const taken = new Set(this.#entries().map(({ name }) => name.toLowerCase()));
    return findFreeName(
      stem,
      (name) => taken.has(name.toLowerCase()) || existsSync(join(this.#directory, `${name}.gguf`)),
    );
  }

  #find(name: string): Entry {
    const entry = this.#entries().find((each) => each.name === name);
    if (entry) return entry;
    throw new Failure(
      'model_not_configured',
      `There is no local model named "${name}". Get one in the model settings, or see "guesthouse local".`,
    );
  }

  #entries(): Entry[] {
    return Entry.array().parse(JSON.parse(this.#db.getSetting('local/models') ?? '[]'));
  }

  #save(entry: Entry): void {
    const entries = this.#entries();
    const index = entries.findIndex(({ name }) => name === entry.name);
    this.#saveAll(index < 0 ? [...entries, entry] : entries.with(index, entry));
  }

  #saveAll(entries: Entry[]): void {
    this.#db.saveSetting('local/models', JSON.stringify(entries));
    this.#db.emit({ type: 'model/updated' });
  }
}
