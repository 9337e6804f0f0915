import { History, Undo2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { AppliedFile, ApplyRecord } from '../../electron/protocol/changes.ts';
import { plural } from '../../electron/protocol/format.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { capitalise, formatDateTime } from '../ui/format.ts';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { Progress, Spinner } from '../ui/Spinner.tsx';
import { describeKind } from './kinds.ts';
import { OutcomeNote } from './OutcomeNote.tsx';
import { type Outcome, toUndoOutcome } from './outcome.ts';
import { PathList } from './PathList.tsx';

/** The file list of an apply with more files than this starts collapsed. */
const MAX_EXPANDED = 8;
const TONES: Record<ApplyRecord['state'], string> = { applied: 'accent', 'partly undone': 'warn', undone: 'muted' };

function describeAppliedFile(file: AppliedFile, { state }: ApplyRecord): string {
  return file.undone && state !== 'undone' ? `${describeKind(file)} · undone` : describeKind(file);
}

function ApplyRow({ task, apply }: { task: string; apply: ApplyRecord }): ReactElement {
  const { number, createdAt, state, files } = apply;
  const { busy, error, run } = useMutation(toast);
  const [outcome, setOutcome] = useState<Outcome | null>(null);
  const verb = outcome?.canRetryUndo ? 'Try again' : state === 'partly undone' ? 'Undo the rest' : 'Undo';

  async function undo(): Promise<void> {
    setOutcome(null);
    setOutcome(toUndoOutcome(await call('changes/undo', { task, number })));
  }

  return (
    <li className="past-apply stack" aria-label={`Apply ${number}`}>
      <div className="row">
        <strong>Apply {number}</strong>
        <span className={`tag ${TONES[state]}`}>{capitalise(state)}</span>
        <span className="clip grow small muted">{formatDateTime(createdAt)}</span>
        {busy && <Spinner />}
        {/* The button stays after a successful undo, so that the keyboard focus is not lost. */}
        {(state !== 'undone' || outcome || busy) && (
          <Button
            icon={Undo2}
            aria-label={`${verb}: apply ${number}`}
            singleClick
            disabled={busy || state === 'undone'}
            onClick={() => run(undo)}
          >
            {verb}
          </Button>
        )}
      </div>
      <ErrorNote error={error} />
      {outcome && <OutcomeNote outcome={outcome} />}
      <Disclosure summary={plural(files.length, 'change')} startsOpen={files.length <= MAX_EXPANDED}>
        <PathList paths={files.map((file) => ({ path: file.name, reason: describeAppliedFile(file, apply) }))} />
      </Disclosure>
    </li>
  );
}

/** What a task has written to the real folders, newest first, with an undo for each apply. */
export function ApplyHistory({ task, onClose }: { task: string; onClose(): void }): ReactElement {
  const revision = useOverview(({ revisions }) => revisions.changes[task] ?? 0);
  const { data: applies, error } = useQuery('changes/history', { task }, revision);
  return (
    <Dialog title="Apply history" wide onClose={onClose}>
      {!applies && !error && <Progress>Reading…</Progress>}
      <ErrorNote error={error} />
      {applies?.length === 0 && (
        <EmptyState icon={History} title="Nothing has been applied">
          What this task writes to your folder is listed here, and can be undone.
        </EmptyState>
      )}
      {applies && applies.length > 0 && (
        <>
          <p className="muted">
            Undo takes an apply back out of your folder. A file that has changed since is left as it is, and named.
          </p>
          <ShowMoreList items={applies} step={20}>
            {(shown) => (
              <ul className="plain-list panel" aria-label="Applies">
                {shown.map((apply) => (
                  <ApplyRow key={apply.number} task={task} apply={apply} />
                ))}
              </ul>
            )}
          </ShowMoreList>
        </>
      )}
    </Dialog>
  );
}
