import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import type { DocumentComparison, DocumentDrawing, DocumentKind } from '../../../protocol/document-diff.ts';
import { PAGE_NOUNS } from '../../../protocol/document-pages.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { Isolation } from '../../../protocol/task.ts';
import { changedDocumentKind } from '../../folders/changes/diff.ts';
import type { ReviewItem } from '../../folders/changes/review.ts';
import { buildComparison, buildDrawing } from '../../folders/documents/compare.ts';
import { compareInWorker } from '../../folders/documents/compare-in-worker.ts';
import { type ExtractionJob, extractInSandbox } from '../../folders/documents/extract.ts';
import { parseDrawing } from '../../folders/documents/extraction-schema.ts';
import { getExtension } from '../../folders/documents/kinds.ts';
import { asFile, type FileVersion } from '../../folders/state/version.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { getSandboxSelector } from '../../sandbox/layout.ts';
import { MB } from '../../store/disk-space.ts';
import { getTaskIsolation } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';

const MAX_FILE_MB = 50;
const WITHHELD = "Your version is withheld from the sandbox, so all of the task's version is shown as new.";
const NO_READER = 'A document is never opened unconfined, so comparing it takes a fence or a virtual machine.';

/** The latest comparisons and drawings. They are kept as JSON, whose size is known. */
const cache = new LRUCache<string, string>({ maxSize: 128 * MB, sizeCalculation: (json) => json.length });

/** Drawing is slow, so only one runs at a time for all tasks. That leaves the other reader free for comparing text. */
const drawingLimit = pLimit(1);

interface Job<T> {
  name: ExtractionJob;
  /** Runs the work when it is its turn. */
  schedule(work: () => Promise<T>): Promise<T>;
  /** Makes the result from what the sandbox printed. */
  parse(kind: DocumentKind, json: Buffer, signal: AbortSignal): Promise<T>;
  refuse(kind: DocumentKind, why: { problem: string }): T;
}

const COMPARE: Job<DocumentComparison> = {
  name: 'read',
  schedule: (work) => work(),
  parse: compareInWorker,
  refuse: buildComparison,
};

const DRAW: Job<DocumentDrawing> = {
  name: 'draw',
  schedule: (work) => drawingLimit(work),
  parse: async (kind, json) => buildDrawing(kind, parseDrawing(json)),
  refuse: buildDrawing,
};

/**
 * Compares and draws one task's changed documents. Each is opened in a new sandbox that holds its two versions and
 * nothing else, so neither the agent nor another document has a say in its view. The task's own machine is not touched.
 */
export class DocumentComparer {
  readonly #services: Pick<Services, 'db' | 'isolations'>;
  readonly #workspace: Workspace;

  constructor(services: Pick<Services, 'db' | 'isolations'>, workspace: Workspace) {
    this.#services = services;
    this.#workspace = workspace;
  }

  compare(item: ReviewItem, signal: AbortSignal): Promise<DocumentComparison> {
    return this.#run(COMPARE, item, signal);
  }

  async draw(item: ReviewItem, signal: AbortSignal): Promise<DocumentDrawing> {
    const kind = changedDocumentKind(item);
    if (!kind || !PAGE_NOUNS[kind])
      throw new Failure('usage', `"${item.name}" is not a changed document with pages, slides or sheets.`);
    return this.#run(DRAW, item, signal);
  }

  async #run<T extends DocumentComparison | DocumentDrawing>(
    job: Job<T>,
    item: ReviewItem,
    signal: AbortSignal,
  ): Promise<T> {
    const { copy, state } = item;
    const kind = changedDocumentKind(item);
    if (!kind) throw new Failure('usage', `"${item.name}" is not a changed spreadsheet, document or picture.`);
    // A path that was pulled by name can have a file on the host that the sandbox must never see.
    const isUnseen = asFile(state.host) !== null && !(state.withheld && state.host === state.base);
    const withheld = isUnseen && (await this.#workspace.getRules(copy)).getReason(state.path, false) !== null;
    const files = [withheld ? null : asFile(state.host), asFile(state.copy)];
    if (files.every((file) => !file)) return job.refuse(kind, { problem: 'This file is withheld from the sandbox.' });
    if (files.some((file) => file && file.size > MAX_FILE_MB * MB))
      return job.refuse(kind, { problem: `This file is over ${MAX_FILE_MB} MB, too large to compare.` });

    const isolation = getTaskIsolation(this.#services.db, copy.task);
    const key = [job.name, copy.task, isolation, getExtension(state.path), ...files.map((file) => file?.hash)].join();
    const recall = (): T | null => JSON.parse(cache.get(key) ?? 'null');
    const make = async (): Promise<T> => {
      const made = await this.#runInReader(job, item, kind, files, isolation, signal);
      // A failure is not cached, since its cause, such as too little memory, may pass.
      if (!made.problem) cache.set(key, JSON.stringify(made));
      return made;
    };
    // The same request may be ahead of this one in the queue, so the cache is asked again after the wait.
    const result = recall() ?? (await job.schedule(async () => recall() ?? make()));
    return withheld ? { ...result, notes: [WITHHELD, ...result.notes] } : result;
  }

  async #runInReader<T>(
    job: Job<T>,
    { copy, state }: ReviewItem,
    kind: DocumentKind,
    files: (FileVersion | null)[],
    isolation: Isolation,
    signal: AbortSignal,
  ): Promise<T> {
    const { db, isolations } = this.#services;
    const reader = await isolations
      .chooseReaderIsolation(isolation)
      .catch((error) => ({ problem: `${NO_READER} ${getErrorMessage(error)}` }));
    if (typeof reader !== 'string') return job.refuse(kind, reader);
    // The files are loaded only while a reader sandbox is held, so the limit on readers also bounds the engine's memory.
    return isolations.withReader(reader, getSandboxSelector(db, copy.task), signal, async (sandbox) => {
      const versions = await Promise.all(files.map((file) => file && copy.loadVersion(state.path, file)));
      if (versions.some((bytes, side) => files[side] && !bytes))
        throw new Failure(
          'fingerprint_mismatch',
          'The file has changed since it was listed, or cannot be read. Try again.',
        );
      const json = await extractInSandbox(sandbox, job.name, getExtension(state.path), versions, signal);
      return job.parse(kind, json, signal);
    });
  }
}
