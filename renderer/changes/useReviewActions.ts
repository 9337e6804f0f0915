import { useState } from 'react';
import type { Change } from '../../electron/protocol/changes.ts';
import { failedWith } from '../../electron/protocol/failure.ts';
import { plural } from '../../electron/protocol/format.ts';
import type { Params } from '../../electron/protocol/methods.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { TRASH_FULL_WARNING } from '../../electron/protocol/trash.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { withTrashEntry } from '../trash/withTrashEntry.ts';
import { type Outcome, toUndoOutcome } from './outcome.ts';
import { expandSelection, type Selection } from './selection.ts';

type Keep = Params<'changes/resolve'>['keep'];

/**
 * A confirmation that is open. `cautions` confirms risky changes, and `expanded` an apply that covers more than was
 * selected. `host` and `task` confirm keeping that side of a conflict in the selection's first change.
 */
type Question = { about: 'cautions' | 'expanded' | 'discard' | 'host' | 'task'; selection: Selection };

export interface ReviewActions {
  busy: boolean;
  error: string | null;
  outcome: Outcome | null;
  question: Question | null;
  apply(selection: Selection): void;
  discard(selection: Selection): void;
  /** Resolves a conflict. The selection holds the conflicting change first, and then the rest of its group. */
  resolve(selection: Selection, keep: Keep): void;
  /** Restores an entry from the trash. */
  restore(entry: string): void;
  /**
   * Renames a change in the task's copy. `to` is relative to the change's folder. Rejects if the new path is refused.
   */
  rename(name: string, to: string): Promise<void>;
  undo(): void;
  /** Confirms the open question. Returns true if another question follows it. */
  confirm(): boolean;
  dismissQuestion(): void;
  dismissOutcome(): void;
}

export function isApplicable(change: Change): boolean {
  return !change.conflict && !change.blocked;
}

function toSelectionParams({ fingerprint, names, hunk }: Selection): Omit<Params<'changes/discard'>, 'task'> {
  return { fingerprint, names, hunks: hunk === undefined ? undefined : [hunk] };
}

function describeAmount({ hunk }: Selection, names: string[]): string {
  return hunk === undefined ? plural(names.length, 'change') : `one part of ${escapeLine(names.join())}`;
}

function withTrashWarning(summary: string, { restorable }: { restorable: boolean }): string {
  return restorable ? summary : `${summary} ${TRASH_FULL_WARNING}`;
}

export function useReviewActions(task: string, all: readonly Change[], reload: () => void): ReviewActions {
  const { busy, error, run } = useMutation();
  const [outcome, setOutcome] = useState<Outcome | null>(null);
  const [question, setQuestion] = useState<Question | null>(null);

  function perform(work: () => Promise<Outcome>): void {
    run(async () => {
      setOutcome(null);
      try {
        setOutcome(await work());
      } catch (failure) {
        if (!failedWith(failure, 'fingerprint_mismatch')) throw failure;
        throw new Error('The changes are no longer the ones you saw, so nothing was done. Look them over again.');
      } finally {
        reload();
      }
    });
  }

  async function apply(selection: Selection, yes: boolean): Promise<Outcome> {
    const { applied, held } = await call('changes/apply', { task, ...toSelectionParams(selection), yes });
    if (applied.length === 0) return { summary: 'Nothing was applied.', held };
    return { summary: `Applied ${describeAmount(selection, applied)} to your folder.`, held };
  }

  async function discard(selection: Selection): Promise<Outcome> {
    const { result, entry } = await withTrashEntry(task, 'discard', () =>
      call('changes/discard', { task, ...toSelectionParams(selection) }),
    );
    return {
      summary: withTrashWarning(`Discarded ${describeAmount(selection, result.discarded)}.`, result),
      held: [],
      entry,
    };
  }

  async function resolve({ changes, fingerprint }: Selection, keep: Keep): Promise<Outcome> {
    const name = changes[0]?.name ?? '';
    const { result, entry } = await withTrashEntry(task, 'conflict', () =>
      call('changes/resolve', { task, name, fingerprint, keep }),
    );
    const shown = escapeLine(name);
    if (keep === 'host')
      return { summary: withTrashWarning(`Kept your version of ${shown}.`, result), held: [], entry };
    const done = keep === 'task' ? `Kept the task's version of ${shown}.` : `Merged both versions of ${shown}.`;
    return { summary: `${done} It still has to be applied: your folder has not changed.`, held: [] };
  }

  async function restore(id: string): Promise<Outcome> {
    const { restored, held } = await call('trash/restore', { id });
    return {
      summary: `Restored ${plural(restored.length, 'change')} in the task's copy.`,
      held,
      heldStatus: 'not restored',
    };
  }

  async function rename(name: string, to: string): Promise<void> {
    await call('changes/rename', { task, name, to });
    const summary = `Renamed to ${escapeLine(to)} in the task's copy. It still has to be applied.`;
    setOutcome((last) => ({ summary, held: last?.held.filter(({ path }) => path !== name) ?? [] }));
    reload();
  }

  /** Applies the selection, unless it has cautions that the user must confirm first. Returns true if it asked. */
  function applyOrAsk(selection: Selection): boolean {
    const needsYes = selection.changes.some((change) => change.caution && isApplicable(change));
    if (needsYes) setQuestion({ about: 'cautions', selection });
    else perform(() => apply(selection, false));
    return needsYes;
  }

  return {
    busy,
    error,
    outcome,
    question,
    apply(chosen) {
      const selection = expandSelection(chosen, all);
      if (selection === chosen) applyOrAsk(selection);
      else setQuestion({ about: 'expanded', selection });
    },
    discard: (selection) => setQuestion({ about: 'discard', selection: expandSelection(selection, all) }),
    resolve(selection, keep) {
      if (keep === 'host' || (keep === 'task' && selection.changes.length > 1)) setQuestion({ about: keep, selection });
      else perform(() => resolve(selection, keep));
    },
    restore: (entry) => perform(() => restore(entry)),
    rename,
    undo: () => perform(() => call('changes/undo', { task }).then(toUndoOutcome)),
    confirm() {
      if (question?.about === 'cautions') perform(() => apply(question.selection, true));
      if (question?.about === 'discard') perform(() => discard(question.selection));
      if (question?.about === 'host' || question?.about === 'task') {
        const { selection, about } = question;
        perform(() => resolve(selection, about));
      }
      return question?.about === 'expanded' && applyOrAsk(question.selection);
    },
    dismissQuestion: () => setQuestion(null),
    dismissOutcome: () => setOutcome(null),
  };
}
