import { LRUCache } from 'lru-cache';
import type { DocumentComparison, DocumentKind } from '../../../protocol/document-diff.ts';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { Isolation } from '../../../protocol/task.ts';
import { changedDocumentKind } from '../../folders/changes/diff.ts';
import type { ReviewItem } from '../../folders/changes/review.ts';
import { buildComparison } from '../../folders/documents/compare.ts';
import { compareInWorker } from '../../folders/documents/compare-in-worker.ts';
import { extractInSandbox } from '../../folders/documents/extract.ts';
import { getExtension } from '../../folders/documents/kinds.ts';
import { asFile, type FileVersion } from '../../folders/state/version.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { MB } from '../../store/disk-space.ts';
import { getTaskIsolation } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';

const MAX_FILE_MB = 50;
const WITHHELD = "Your version is withheld from the sandbox, so all of the task's version is shown as new.";
const NO_READER = 'A document is never opened unconfined, so comparing it takes a fence or a virtual machine.';

/** The latest comparisons. They are kept as JSON, whose size is known. */
const cache = new LRUCache<string, string>({ maxSize: 64 * MB, sizeCalculation: (json) => json.length });

/**
 * Compares one task's changed documents. Each is read in a new sandbox that holds its two versions and nothing else, so
 * neither the agent nor another document has a say in its view. The task's own machine is not touched.
 */
export class DocumentComparer {
  readonly #services: Pick<Services, 'db' | 'isolations'>;
  readonly #workspace: Workspace;

  constructor(services: Pick<Services, 'db' | 'isolations'>, workspace: Workspace) {
    this.#services = services;
    this.#workspace = workspace;
  }

  async compare(item: ReviewItem, signal: AbortSignal): Promise<DocumentComparison> {
    const { copy, state } = item;
    const kind = changedDocumentKind(item);
    if (!kind) throw new Failure('usage', `"${item.name}" is not a changed spreadsheet, document or picture.`);
    // A path that was pulled by name can have a file on the host that the sandbox must never see.
    const isUnseen = asFile(state.host) !== null && !(state.withheld && state.host === state.base);
    const withheld = isUnseen && (await this.#workspace.getRules(copy)).getReason(state.path, false) !== null;
    const files = [withheld ? null : asFile(state.host), asFile(state.copy)];
    if (files.every((file) => !file))
      return buildComparison(kind, { problem: 'This file is withheld from the sandbox.' });
    if (files.some((file) => file && file.size > MAX_FILE_MB * MB))
      return buildComparison(kind, { problem: `This file is over ${MAX_FILE_MB} MB, too large to compare.` });

    const isolation = getTaskIsolation(this.#services.db, copy.task);
    const key = [copy.task, isolation, getExtension(state.path), ...files.map((file) => file?.hash)].join();
    let comparison: DocumentComparison | null = JSON.parse(cache.get(key) ?? 'null');
    if (!comparison) {
      comparison = await this.#compareInReader(item, kind, files, isolation, signal);
      // A failure is not cached, since its cause, such as too little memory, may pass.
      if (!comparison.problem) cache.set(key, JSON.stringify(comparison));
    }
    return withheld ? { ...comparison, notes: [WITHHELD, ...comparison.notes] } : comparison;
  }

  async #compareInReader(
    { copy, state }: ReviewItem,
    kind: DocumentKind,
    files: (FileVersion | null)[],
    isolation: Isolation,
    signal: AbortSignal,
  ): Promise<DocumentComparison> {
    const { isolations } = this.#services;
    const reader = await isolations
      .chooseReaderIsolation(isolation)
      .catch((error) => ({ problem: `${NO_READER} ${getErrorMessage(error)}` }));
    if (typeof reader !== 'string') return buildComparison(kind, reader);
    // The files are loaded only while a reader sandbox is held, so the limit on readers also bounds the engine's memory.
    return isolations.withReader(reader, signal, async (sandbox) => {
      const versions = await Promise.all(files.map((file) => file && copy.loadVersion(state.path, file)));
      if (versions.some((bytes, side) => files[side] && !bytes))
        throw new Failure(
          'fingerprint_mismatch',
          'The file has changed since it was listed, or cannot be read. Try again.',
        );
      return compareInWorker(kind, await extractInSandbox(sandbox, getExtension(state.path), versions, signal), signal);
    });
  }
}
