import { Failure, messageOf } from '../../../protocol/failure.ts';
import type { Comparison, DocumentKind } from '../../../protocol/review.ts';
import type { Isolation } from '../../../protocol/task.ts';
import { documentOf } from '../../folders/diff.ts';
import { compareApart } from '../../folders/documents/apart.ts';
import { Comparisons } from '../../folders/documents/cache.ts';
import { comparisonOf } from '../../folders/documents/compare.ts';
import { readInSandbox } from '../../folders/documents/convert.ts';
import { endingOf } from '../../folders/documents/kinds.ts';
import type { Item } from '../../folders/review.ts';
import { asFile, type FileVersion } from '../../folders/version.ts';
import type { Workspace } from '../../folders/workspace.ts';
import { isolationOf } from '../../sandbox/layout.ts';
import type { Services } from '../services.ts';

const MB = 1024 * 1024;
const MAX_FILE_MB = 50;
const WITHHELD = "Your version is withheld from the sandbox, so all of the task's version is shown as new.";
const NO_READER = 'A document is never opened unconfined, so comparing it takes a fence or a virtual machine.';

const remembered = new Comparisons(64 * MB);

/**
 * Compares one task's changed documents. Each is read in a new sandbox that holds its two versions and nothing else, so
 * neither the agent nor another document has a say in its view. The task's own machine is not touched.
 */
export class DocumentComparer {
  readonly #context: Services;
  readonly #workspace: Workspace;

  constructor(context: Services, workspace: Workspace) {
    this.#context = context;
    this.#workspace = workspace;
  }

  async compare(item: Item, signal: AbortSignal): Promise<Comparison> {
    const { copy, state } = item;
    const kind = documentOf(item);
    if (!kind) throw new Failure('usage', `"${item.name}" is not a changed spreadsheet, document or picture.`);
    // A path that was pulled by name can have a file on the host that the sandbox must never see.
    const isUnseen = asFile(state.host) !== null && !(state.withheld && state.host === state.base);
    const withheld = isUnseen && (await this.#workspace.rulesOf(copy)).why(state.path, false) !== null;
    const files = [withheld ? null : asFile(state.host), asFile(state.copy)];
    if (files.every((file) => !file)) return comparisonOf(kind, { problem: 'This file is withheld from the sandbox.' });
    if (files.some((file) => file && file.size > MAX_FILE_MB * MB))
      return comparisonOf(kind, { problem: `This file is over ${MAX_FILE_MB} MB, too large to compare.` });

    const isolation = isolationOf(this.#context.db, copy.task);
    const key = [copy.task, isolation, endingOf(state.path), ...files.map((file) => file?.hash)].join();
    let comparison = remembered.get(key);
    if (!comparison) {
      comparison = await this.#compareInReader(item, kind, files, isolation, signal);
      // A problem may be a passing one, such as too little memory.
      if (!comparison.problem) remembered.set(key, comparison);
    }
    return withheld ? { ...comparison, notes: [WITHHELD, ...comparison.notes] } : comparison;
  }

  async #compareInReader(
    { copy, state }: Item,
    kind: DocumentKind,
    files: (FileVersion | null)[],
    isolation: Isolation,
    signal: AbortSignal,
  ): Promise<Comparison> {
    const { isolations } = this.#context;
    const reader = await isolations
      .readerFor(isolation)
      .catch((error) => ({ problem: `${NO_READER} ${messageOf(error)}` }));
    if (typeof reader !== 'string') return comparisonOf(kind, reader);
    // All of it happens while the reader is lent, so that the bound on readers also bounds the engine's memory.
    return isolations.lendReader(reader, signal, async (sandbox) => {
      const versions = await Promise.all(files.map((file) => file && copy.load(state.path, file)));
      if (versions.some((bytes, side) => files[side] && !bytes))
        throw new Failure(
          'fingerprint_mismatch',
          'The file has changed since it was listed, or cannot be read. Try again.',
        );
      return compareApart(kind, await readInSandbox(sandbox, endingOf(state.path), versions, signal), signal);
    });
  }
}
