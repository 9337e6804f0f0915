import { delimiter, isAbsolute } from 'node:path';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import type { HookStatus } from '../../protocol/hook.ts';
import type { InboxItem } from '../../protocol/inbox.ts';
import { NEVER_ABORTED } from '../base/abort.ts';
import { sha256 } from '../base/hash.ts';
import { Semaphore } from '../base/semaphore.ts';
import { readHook, type StoredHook, writeHook } from '../store/hook.ts';
import {
  clearQueue,
  countQueuedEvents,
  deleteEvent,
  findOldestEvent,
  listKnownEvents,
  markEventStarted,
  queueEvent,
  updateKnownEvents,
} from '../store/tables/hook-events.ts';
import { createSampleInput, toHookInput } from './hook-input.ts';
import { runHookProcess } from './hook-process.ts';
import type { InboxServices } from './services.ts';
import { getTurnResult } from './turn-result.ts';

type LastRuns = Pick<HookStatus, 'lastSuccessAt' | 'lastFailure'>;

const LAST_RUNS_SETTING = 'last runs of the hook';
const CUT_OFF = 'Guesthouse was cut off while it ran. It may or may not have done its work, and was not run again.';

function checkCommand(command: string): void {
  if (!command) throw new Failure('usage', 'The command is empty.');
  if (command.includes('\0') || !command.isWellFormed())
    throw new Failure('usage', 'The command holds a character that no shell takes.');
  if (/^["']?\.\.?[\\/]/.test(command))
    throw new Failure('usage', 'The hook does not run in your present folder. Give the full path of its program.');
}

/** The rest of the line may hold a token, and the audit log is for good, so it gets only the program and a hash. */
function describeForAudit(command: string): Record<string, string> {
  return { program: /^[^\s=]*/.exec(command)?.[0] ?? '', commandHash: sha256(command) };
}

/**
 * Runs the user's command for each event that brings something into the inbox, one at a time and in order. An event is
 * queued in the transaction that marks it as known, and is marked as started before its command is. So a restart loses
 * no queued event, and repeats none.
 */
export class Hook {
  readonly #services: InboxServices;
  readonly #listItems: () => InboxItem[];
  readonly #oneAtATime = new Semaphore(1);
  #stored: StoredHook | null;
  #draining: Promise<void> | null = null;
  #isStopped = false;

  constructor(services: InboxServices, listItems: () => InboxItem[]) {
    this.#services = services;
    this.#listItems = listItems;
    this.#stored = readHook(services.db.directory);
  }

  get isBusy(): boolean {
    return this.#draining !== null;
  }

  status(): HookStatus {
    const command = this.#stored?.command ?? null;
    return { command, queued: countQueuedEvents(this.#services.db), ...this.#readLastRuns() };
  }

  /** Events that are queued go to the new command. */
  set(line: string, actor: string): void {
    const command = line.trim();
    checkCommand(command);
    const searchPath = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
    this.#save({ command, searchPath }, { change: 'set', ...describeForAudit(command) }, actor);
  }

  remove(actor: string): void {
    if (this.#stored) this.#save(null, { change: 'removed', ...describeForAudit(this.#stored.command) }, actor);
  }

  /** Returns the sample event. */
  async test(): Promise<object> {
    const input = createSampleInput();
    const release = await this.#oneAtATime.acquire(NEVER_ABORTED);
    try {
      if (!this.#stored)
        throw new Failure('not_found', 'There is no hook. Set one with "guesthouse hook set COMMAND".');
      const problem = await this.#run(this.#stored, 'A test', JSON.stringify(input));
      if (problem) throw new Failure('hook_failed', `The hook failed. ${problem}`);
      return input;
    } finally {
      release();
    }
  }

  /** Queues an event for each item that has come since the last call. */
  queueNews(listed?: readonly InboxItem[]): void {
    if (!this.#stored) return;
    const { db } = this.#services;
    // The items are listed by group, so a turn that failed and left changes is told as failed.
    const byEvent = new Map((listed ?? this.#listItems()).map((item) => [item.event, item]));
    const known = new Set(listKnownEvents(db));
    const news = [...byEvent.values()].filter(({ event }) => !known.has(event)).sort((a, b) => a.at - b.at);
    const gone = [...known].filter((event) => !byEvent.has(event));
    if (news.length + gone.length === 0) return;
    db.transaction(() => {
      updateKnownEvents(
        db,
        news.map(({ event }) => event),
        gone,
      );
      for (const item of news) {
        const input = toHookInput(item.kind, item, item.task ? getTurnResult(this.#services, item.task) : null);
        queueEvent(db, `${item.title}: ${item.summary}`, JSON.stringify(input));
      }
      if (news.length > 0) db.emit({ type: 'hook/updated' });
    });
    this.runQueued();
  }

  /** Empties the queue, and takes all that is in the inbox now as known. */
  forgetEvents(): void {
    const { db } = this.#services;
    db.transaction(() => {
      clearQueue(db);
      updateKnownEvents(db, [], listKnownEvents(db));
      updateKnownEvents(db, [...new Set(this.#listItems().map(({ event }) => event))], []);
    });
  }

  runQueued(): void {
    if (this.#draining || this.#isStopped || !this.#stored || countQueuedEvents(this.#services.db) === 0) return;
    this.#draining = this.#drain()
      .catch((error) => console.error(error))
      .finally(() => {
        this.#draining = null;
      });
  }

  /** Lets a command that is running come to its end, and starts no other. */
  async shutDown(): Promise<void> {
    this.#isStopped = true;
    await this.#draining;
  }

  #save(hook: StoredHook | null, detail: Record<string, string>, actor: string): void {
    const { db, gate } = this.#services;
    db.transaction(() => {
      if (!hook || !this.#stored) this.forgetEvents();
      db.deleteSetting(LAST_RUNS_SETTING);
      gate.audit.append({ task: null, action: null, event: 'hook', actor, tool: null, detail });
      db.emit({ type: 'hook/updated' });
    });
    // The file comes second, so that no hook is ever in force without its entry in the audit log.
    writeHook(db.directory, hook);
    this.#stored = hook;
  }

  async #drain(): Promise<void> {
    for (let hasMore = true; hasMore; ) {
      const release = await this.#oneAtATime.acquire(NEVER_ABORTED);
      hasMore = await this.#runOldest().finally(release);
    }
  }

  /** Returns false if there was nothing to run. */
  async #runOldest(): Promise<boolean> {
    const { db } = this.#services;
    const event = findOldestEvent(db);
    if (!event || !this.#stored || this.#isStopped) return false;
    if (event.isStarted) this.#recordRun(event.about, CUT_OFF);
    else {
      markEventStarted(db, event.id);
      await this.#run(this.#stored, event.about, event.input);
    }
    deleteEvent(db, event.id);
    db.emit({ type: 'hook/updated' });
    return true;
  }

  /** It runs in the data folder, which cannot be connected, so no task can put a file within its reach there. */
  async #run(hook: StoredHook, about: string, input: string): Promise<string | null> {
    const problem = await runHookProcess(hook, this.#services.db.directory, input).catch(getErrorMessage);
    if (hook === this.#stored) this.#recordRun(about, problem);
    return problem;
  }

  #readLastRuns(): LastRuns {
    const saved = JSON.parse(this.#services.db.getSetting(LAST_RUNS_SETTING) ?? '{}');
    return { lastSuccessAt: null, lastFailure: null, ...saved };
  }

  #recordRun(about: string, problem: string | null): void {
    const { db } = this.#services;
    const at = Date.now();
    const latest = problem === null ? { lastSuccessAt: at } : { lastFailure: { at, about, message: problem } };
    db.saveSetting(LAST_RUNS_SETTING, JSON.stringify({ ...this.#readLastRuns(), ...latest }));
    db.emit({ type: 'hook/updated' });
  }
}
