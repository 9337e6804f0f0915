import { createHash, type Hash } from 'node:crypto';
import { createReadStream, existsSync, mkdirSync } from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import pLimit from 'p-limit';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import { formatBytes } from '../../../protocol/format.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { FILE_PART_BYTES, type TaskFile } from '../../../protocol/task-files.ts';
import { removeWithRetry, removeWithRetrySync } from '../../base/held-files.ts';
import { findFreeName } from '../../base/names.ts';
import { runGuestProgram } from '../../folders/guest/program.ts';
import { getTaskPaths } from '../../sandbox/layout.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { syncDirectory } from '../../store/blobs.ts';
import { type Database, newId } from '../../store/database.ts';
import { addPicture } from '../../store/tables/pictures.ts';
import { findLeftovers, markTemporary, unmarkTemporary } from '../../store/temporary.ts';
import { MAX_PICTURE_BYTES, parsePicture } from '../llm/picture-header.ts';

const MAX_NAME_BYTES = 200;
const MAX_PENDING_FILES = 200;
const RETRY_MS = 30_000;

// These scripts run in the sandbox, with the attachments folder as $0. For each delivered attachment, ../.attached has
// a file that is named by its id and holds its name.
const ENTER_SCRIPT = 'mkdir -p "$0" "$0/../.attached" && cd "$0" &&';
const DELIVER_SCRIPT = `${ENTER_SCRIPT} cat >../.attached/.part && [ $(wc -c <../.attached/.part) = "$3" ] &&
  sync ../.attached/.part && rm -f "./$2" && mv ../.attached/.part "./$2" && printf %s "$2" >"../.attached/$1"`;
const LIST_SCRIPT = 'ls "$(dirname "$0")/.attached" | head -c 15000';
const REMOVE_SCRIPT = `${ENTER_SCRIPT} rm -f "./$(cat "../.attached/$1")" "../.attached/$1"`;

interface PendingFile {
  name: string;
  size: number;
  written: number;
  digest: Hash;
}

/** Uploaded attachments that are ready to be saved with a message. */
export interface PreparedAttachments {
  names: string[];
  /** The text that tells the model where the files are. */
  note: string;
  /** Call this in the transaction that saves the message. */
  save(message: string): void;
}

/** Reduces a name to a single file name that is valid on any system. */
export function sanitizeFileName(name: string): string {
  const last = name.toWellFormed().split(/[/\\]/).at(-1) ?? '';
  const plain = last.replace(/[\p{C}<>:"|?*]/gu, '_').replace(/^ +|[. ]+$/g, '') || 'file';
  const extension = posix.extname(plain).slice(0, 16).toWellFormed();
  const stem = [...plain.slice(0, plain.length - posix.extname(plain).length).slice(0, MAX_NAME_BYTES)];
  while (Buffer.byteLength(stem.join('') + extension) > MAX_NAME_BYTES) stem.pop();
  return (stem.join('') + extension).toWellFormed();
}

function checkSize(name: string, size: number): void {
  if (size <= LIMITS.taskFile) return;
  const most = formatBytes(LIMITS.taskFile);
  throw new Failure('file_refused', `${name} is larger than ${most}. Put it in a connected folder instead.`);
}

/** Returns the ids of a task's files, including those of rewound turns. */
function listStoredIds(db: Database, task: string): Set<string> {
  const sql = 'SELECT id FROM handovers WHERE task = ?1 OR task IN (SELECT holder FROM checkpoints WHERE task = ?1)';
  return new Set(db.column<string>(sql, task));
}

/** Returns the names of a task's attachments and offered files. */
export function listTaskFileNames(db: Database, task: string): string[] {
  return db.column('SELECT name FROM handovers WHERE task = ?', task);
}

/** Runs `deleteRows`, and then deletes from disk the task's files whose rows it removed. */
export function deleteTaskFilesWith(db: Database, task: string, directory: string, deleteRows: () => void): void {
  const before = listStoredIds(db, task);
  deleteRows();
  const after = listStoredIds(db, task);
  for (const id of [...before].filter((each) => !after.has(each))) {
    removeWithRetrySync(join(directory, id), { force: true });
    unmarkTemporary(join(directory, id));
  }
}

/** For a rewind: after messages and actions have moved from `from` to `to`, moves their files too. */
export function reassignTaskFiles(db: Database, from: string, to: string): void {
  const sql = `UPDATE handovers SET task = ?1 WHERE task = ?2 AND
    (message IN (SELECT id FROM messages WHERE task = ?1) OR action IN (SELECT id FROM actions WHERE task = ?1))`;
  db.run(sql, to, from);
}

/** One task's attachments, and the result files that its agent offers. They are stored on the host, beside its disk. */
export class TaskFiles {
  readonly #db: Database;
  readonly #task: string;
  readonly #directory: string;
  readonly #pending = new Map<string, PendingFile>();
  readonly #queue = pLimit(1);
  readonly #deliveries = pLimit(1);
  /** The time at which each attachment's delivery last failed. */
  readonly #failures = new Map<string, number>();
  readonly #delivered = new WeakMap<Sandbox, Set<string>>();

  constructor(db: Database, task: string, directory: string) {
    this.#db = db;
    this.#task = task;
    this.#directory = directory;
  }

  list(): TaskFile[] {
    const sql = `SELECT id, coalesce(message, action) AS owner, iif(message IS NULL, 'agent', 'user') AS "from", name, size
      FROM handovers WHERE task = ? ORDER BY rowid`;
    return this.#db.all(sql, this.#task);
  }

  /** Returns the names of the result files that the user is not known to have saved. */
  listUnsaved(): string[] {
    const sql = 'SELECT name FROM handovers WHERE task = ? AND action IS NOT NULL AND NOT taken';
    return this.#db.column(sql, this.#task);
  }

  async create(name: string, size: number): Promise<string> {
    checkSize(sanitizeFileName(name), size);
    const [oldest] = this.#pending.keys();
    if (oldest && this.#pending.size >= MAX_PENDING_FILES) await this.#discard(oldest);
    const id = newId('f');
    this.#begin(id, { name: sanitizeFileName(name), size, written: 0, digest: createHash('sha256') });
    await this.write(id, Buffer.alloc(0));
    return id;
  }

  write(id: string, data: Buffer): Promise<void> {
    return this.#queue(async () => {
      const file = this.#getPending(id);
      if (file.written + data.length > file.size) throw new Failure('usage', `${file.name} is longer than was stated.`);
      await this.#append(id, file, data, file.written + data.length === file.size);
    });
  }

  async prepareAttachments(ids: readonly string[]): Promise<PreparedAttachments> {
    const files = await Promise.all(
      [...new Set(ids)].map(async (id) => {
        const file = this.#getPending(id);
        if (file.written < file.size)
          throw new Failure('usage', `${file.name} has not arrived whole. Attach it again.`);
        const picture = file.size <= MAX_PICTURE_BYTES ? parsePicture(await readFile(this.#getPath(id))) : null;
        return { id, file, picture };
      }),
    );
    const taken = new Set(this.list().flatMap(({ from, name }) => (from === 'user' ? name : [])));
    const named = files.map((each) => {
      const { name: stem, ext } = posix.parse(each.file.name);
      const name = findFreeName(stem, (wanted) => taken.has(wanted), ext);
      taken.add(name);
      return { ...each, name };
    });
    const lines = named.map(
      ({ name, file, picture }) =>
        `- ${JSON.stringify(`${this.#attachmentsPath}/${name}`)} (${file.size} bytes${picture ? ', also shown here' : ''})`,
    );
    return {
      names: named.map(({ name }) => name),
      note: `[Guesthouse] The user attached these files, which are in your sandbox:\n${lines.join('\n')}`,
      save: (message) => {
        for (const { id, name, picture } of named) {
          this.#insert(id, { ...this.#getPending(id), name }, message, null);
          if (picture) addPicture(this.#db, { message }, picture);
        }
      },
    };
  }

  /** Stores a result file that is streamed from the sandbox, and returns its name and size. */
  async offer(action: string, name: string, bytes: AsyncIterable<Buffer>): Promise<Pick<TaskFile, 'name' | 'size'>> {
    const id = newId('f');
    // A file with a leading dot would be hidden where the user saves it, and a program there might load it as config.
    const file = {
      name: sanitizeFileName(name).replace(/^\.+/, '_'),
      size: 0,
      written: 0,
      digest: createHash('sha256'),
    };
    this.#begin(id, file);
    try {
      for await (const chunk of bytes) {
        checkSize(file.name, file.written + chunk.length);
        await this.#append(id, file, chunk, false);
      }
      await this.#append(id, file, Buffer.alloc(0), true);
      file.size = file.written;
      this.#insert(id, file, null, action);
      return file;
    } catch (error) {
      await this.#discard(id);
      throw error;
    }
  }

  async read(id: string, offset: number): Promise<{ data: string; size: number; hash: string }> {
    const sql = 'SELECT size, hash FROM handovers WHERE task = ? AND id = ?';
    const row = this.#db.get<{ size: number; hash: string }>(sql, this.#task, id);
    if (!row) throw new Failure('not_found', `This task has no file ${id}. "guesthouse files" lists them.`);
    await using file = await open(this.#getPath(id));
    const { buffer, bytesRead } = await file.read(Buffer.alloc(FILE_PART_BYTES), 0, FILE_PART_BYTES, offset);
    return { ...row, data: buffer.toString('base64', 0, bytesRead) };
  }

  markSaved(id: string): void {
    this.#db.run('UPDATE handovers SET taken = 1 WHERE task = ? AND id = ?', this.#task, id);
  }

  /**
   * Copies into a sandbox the attachments that it lacks, as after its disk was lost, and removes those that were
   * rewound. An attachment that is already there is left alone, since the agent may have changed it.
   */
  deliver(sandbox: Sandbox, signal?: AbortSignal): Promise<void> {
    return this.#deliveries(async () => {
      if (!existsSync(this.#directory)) return;
      const attachments = this.list().filter(({ from }) => from === 'user');
      const run = (script: string, args: string[], what: string, input?: AsyncIterable<Buffer>): Promise<Buffer> =>
        runGuestProgram(sandbox, ['/bin/sh', '-c', script, this.#attachmentsPath, ...args], {
          ...{ cwd: '/', input, limit: 20_000, signal },
          failure: ['sync_failed', `${what} could not be put into the sandbox`],
        });
      let delivered = this.#delivered.get(sandbox);
      if (!delivered) {
        const listing = await run(LIST_SCRIPT, [], 'The attachments');
        delivered = new Set(listing.toString().match(/^f_[0-9a-f]+$/gm));
        this.#delivered.set(sandbox, delivered);
      }
      for (const id of [...delivered].filter((known) => !attachments.some((each) => each.id === known))) {
        delivered.delete(id);
        await run(REMOVE_SCRIPT, [id], 'The attachments').catch(() => {});
      }
      for (const { id, name, size } of attachments) {
        const failedAt = this.#failures.get(id);
        if (delivered.has(id) || Date.now() - (failedAt ?? 0) < RETRY_MS) continue;
        try {
          await run(DELIVER_SCRIPT, [id, name, String(size)], name, createReadStream(this.#getPath(id)));
          delivered.add(id);
        } catch (error) {
          signal?.throwIfAborted();
          this.#failures.set(id, Date.now());
          // Only the first failure is thrown. Commands must still run, since only they can free disk space.
          if (failedAt === undefined) throw error;
        }
      }
    });
  }

  /** Deletes the uploads that were never sent with a message. Call this when the engine starts. */
  deleteUnsent(): void {
    if (!existsSync(this.#directory)) return;
    const stored = listStoredIds(this.#db, this.#task);
    for (const path of findLeftovers(this.#directory, (id) => stored.has(id))) {
      removeWithRetrySync(path, { force: true });
      unmarkTemporary(path);
    }
  }

  get #attachmentsPath(): string {
    return `${getTaskPaths(this.#db, this.#task).home}/attachments`;
  }

  #getPath(id: string): string {
    return join(this.#directory, id);
  }

  #getPending(id: string): PendingFile {
    const file = this.#pending.get(id);
    if (!file) throw new Failure('not_found', 'An attachment is no longer there. Attach it again.');
    return file;
  }

  #begin(id: string, file: PendingFile): void {
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    markTemporary(this.#getPath(id));
    this.#pending.set(id, file);
  }

  async #append(id: string, file: PendingFile, data: Buffer, isLast: boolean): Promise<void> {
    try {
      await using handle = await open(this.#getPath(id), 'a', 0o600);
      await handle.writeFile(data);
      if (isLast) await Promise.all([handle.sync(), syncDirectory(this.#directory)]);
    } catch (error) {
      await this.#discard(id);
      throw new Failure('disk_full', `${file.name} could not be stored in the data folder: ${getErrorMessage(error)}`);
    }
    file.digest.update(data);
    file.written += data.length;
  }

  async #discard(id: string): Promise<void> {
    this.#pending.delete(id);
    await removeWithRetry(this.#getPath(id), { force: true });
    unmarkTemporary(this.#getPath(id));
  }

  #insert(id: string, { name, size, digest }: PendingFile, message: string | null, action: string | null): void {
    const hash = digest.copy().digest('hex');
    this.#db.run(
      'INSERT INTO handovers VALUES (?, ?, ?, ?, ?, ?, ?, 0)',
      id,
      this.#task,
      message,
      action,
      name,
      size,
      hash,
    );
    this.#pending.delete(id);
    unmarkTemporary(this.#getPath(id));
  }
}
