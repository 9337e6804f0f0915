import { useState } from 'react';
import type { Change, Held } from '../../electron/protocol/changes.ts';
import { call, failedWith } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { count } from '../kit/words.ts';

/** Changes as the user saw them. A question keeps its own, so that a yes never covers what came after it was asked. */
export interface Selection {
  fingerprint: string;
  changes: Change[];
  /** Absent for all of the review. */
  names?: string[];
}

export interface Outcome {
  summary: string;
  held: Held[];
}

export type Question = { about: 'cautions' | 'discard'; selection: Selection };

export interface ReviewActions {
  busy: boolean;
  error: string | null;
  outcome: Outcome | null;
  question: Question | null;
  apply(selection: Selection): void;
  discard(selection: Selection): void;
  resolve(name: string, fingerprint: string, keep: 'host' | 'task'): void;
  undo(): void;
  /** Says yes to the question. */
  confirm(): void;
  dismissQuestion(): void;
  dismissOutcome(): void;
}

export function isApplicable(change: Change): boolean {
  return !change.conflict && !change.blocked;
}

export function useReviewActions(task: string, reread: () => void): ReviewActions {
  const { busy, error, run } = useAttempt();
  const [outcome, setOutcome] = useState<Outcome | null>(null);
  const [question, setQuestion] = useState<Question | null>(null);

  function perform(work: () => Promise<Outcome | null>): void {
    run(async () => {
      setOutcome(null);
      try {
        setOutcome(await work());
      } catch (failure) {
        if (!failedWith(failure, 'fingerprint_mismatch')) throw failure;
        throw new Error('The changes are no longer the ones you saw, so nothing was done. Look them over again.');
      } finally {
        reread();
      }
    });
  }

  async function apply({ fingerprint, names }: Selection, yes: boolean): Promise<Outcome> {
    const { applied, held } = await call('changes/apply', { task, names, fingerprint, yes });
    return { summary: `Applied ${count(applied.length, 'change')} to your folder.`, held };
  }

  async function discard({ fingerprint, names }: Selection): Promise<Outcome> {
    const { discarded } = await call('changes/discard', { task, names, fingerprint });
    return { summary: `Discarded ${count(discarded.length, 'change')}.`, held: [] };
  }

  async function undo(): Promise<Outcome> {
    const { applied, held } = await call('changes/undo', { task });
    return { summary: `Took ${count(applied.length, 'change')} back out of your folder.`, held };
  }

  return {
    busy,
    error,
    outcome,
    question,
    apply(selection) {
      const needsYes = selection.changes.some((change) => change.caution && isApplicable(change));
      if (needsYes) setQuestion({ about: 'cautions', selection });
      else perform(() => apply(selection, false));
    },
    discard: (selection) => setQuestion({ about: 'discard', selection }),
    resolve: (name, fingerprint, keep) =>
      perform(() => call('changes/resolve', { task, name, fingerprint, keep }).then(() => null)),
    undo: () => perform(undo),
    confirm() {
      if (question?.about === 'cautions') perform(() => apply(question.selection, true));
      if (question?.about === 'discard') perform(() => discard(question.selection));
    },
    dismissQuestion: () => setQuestion(null),
    dismissOutcome: () => setOutcome(null),
  };
}
