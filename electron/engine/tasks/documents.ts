import pLimit from 'p-limit';
import { Failure, messageOf } from '../../protocol/failure.ts';
import type { Comparison, DocumentKind } from '../../protocol/review.ts';
import { documentOf } from '../folders/diff.ts';
import { compareApart } from '../folders/documents/apart.ts';
import { Comparisons } from '../folders/documents/cache.ts';
import { comparisonOf } from '../folders/documents/compare.ts';
import { readInSandbox } from '../folders/documents/convert.ts';
import { endingOf } from '../folders/documents/kinds.ts';
import type { Item } from '../folders/review.ts';
import { asFile, type FileVersion } from '../folders/version.ts';
import type { Workspace } from '../folders/workspace.ts';
import { isolationOf } from '../sandbox/layout.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { Context } from './context.ts';
import type { Machine } from './machine.ts';

const MB = 1024 * 1024;
const LARGEST_MB = 50;
const WITHHELD = "Your version is withheld from the sandbox, so all of the task's version is shown as new.";
const UNCONFINED =
  'This task has full access, and a document is never opened unconfined, so comparing it takes a fence.';

const remembered = new Comparisons(64 * MB);

/** Compares one task's changed documents, one at a time, in its sandbox. With full access, each gets a fence of its own. */
export class Documents {
  readonly #context: Context;
  readonly #workspace: Workspace;
  readonly #machine: Machine;
  readonly #turn = pLimit(1);

  constructor(context: Context, workspace: Workspace, machine: Machine) {
    this.#context = context;
    this.#workspace = workspace;
    this.#machine = machine;
  }

  async compare(item: Item, signal: AbortSignal): Promise<Comparison> {
    const { copy, state } = item;
    const kind = documentOf(item);
    if (!kind) throw new Failure('usage', `"${item.name}" is not a changed spreadsheet, document or picture.`);
    // A path that was pulled by name can have a file on the host that the sandbox must never see.
    const withheld =
      asFile(state.host) !== null && (await this.#workspace.rulesOf(copy)).why(state.path, false) !== null;
    const files = [withheld ? null : asFile(state.host), asFile(state.copy)];
    if (files.every((file) => !file)) return comparisonOf(kind, { problem: 'This file is withheld from the sandbox.' });
    if (files.some((file) => file && file.size > LARGEST_MB * MB))
      return comparisonOf(kind, { problem: `This file is over ${LARGEST_MB} MB, too large to compare.` });

    // What one task's sandbox made is never shown for another.
    const key = [copy.task, endingOf(state.path), ...files.map((file) => file?.hash)].join();
    const comparison =
      remembered.get(key) ??
      (await this.#turn(async () => {
        const made = remembered.get(key) ?? (await this.#make(item, kind, files, signal));
        // A problem may be a passing one, such as too little memory.
        if (!made.problem) remembered.set(key, made);
        return made;
      }));
    return withheld ? { ...comparison, notes: [WITHHELD, ...comparison.notes] } : comparison;
  }

  async #make(
    { copy, state }: Item,
    kind: DocumentKind,
    files: (FileVersion | null)[],
    signal: AbortSignal,
  ): Promise<Comparison> {
    signal.throwIfAborted();
    const versions = await Promise.all(files.map((file) => file && copy.load(state.path, file)));
    if (versions.some((bytes, side) => files[side] && !bytes))
      throw new Failure(
        'fingerprint_mismatch',
        'The file has changed since it was listed, or cannot be read. Try again.',
      );
    const read = (sandbox: Sandbox): Promise<Buffer> => readInSandbox(sandbox, endingOf(state.path), versions, signal);
    const { db, isolations } = this.#context;
    if (isolationOf(db, copy.task) === 'none') {
      const problem = await isolations.check('fence').then(() => null, messageOf);
      if (problem) return comparisonOf(kind, { problem: `${UNCONFINED} ${problem}` });
      return compareApart(kind, await isolations.lend('fence', read), signal);
    }
    using _awake = this.#machine.hold();
    return compareApart(kind, await read(await this.#machine.ensure()), signal);
  }
}
