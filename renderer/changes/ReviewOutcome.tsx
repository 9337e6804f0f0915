import { type ReactElement, useEffect, useRef, useState } from 'react';
import type { Change, HeldPath } from '../../electron/protocol/changes.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { TextInputDialog } from '../ui/TextInputDialog.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { OutcomeNote } from './OutcomeNote.tsx';
import type { ReviewActions } from './useReviewActions.ts';

/** Shows the outcome or the error of the user's last operation in the review, such as an apply or a discard. */
export function ReviewOutcome({
  changes,
  actions,
}: {
  changes: Change[];
  actions: ReviewActions;
}): ReactElement | null {
  const { busy, error, outcome } = actions;
  const entry = outcome?.entry;
  const [renaming, setRenaming] = useState<Change | null>(null);
  const ref = useRef<HTMLDivElement>(null);

  // The user may be far down the list, so errors and held paths are scrolled into view. A success may go unseen.
  useEffect(() => {
    if (error || outcome?.held.length) ref.current?.scrollIntoView({ block: 'nearest' });
  }, [error, outcome]);

  function renameButton({ path, reason }: HeldPath): ReactElement | null {
    const change = reason.includes('Rename it') && changes.find(({ name }) => name === path);
    if (!change || change.type === 'folder' || (change.kind !== 'added' && change.kind !== 'renamed')) return null;
    return (
      <Button className="small" aria-label={`Rename ${escapeLine(path)}`} onClick={() => setRenaming(change)}>
        Rename…
      </Button>
    );
  }

  if (!error && !outcome) return null;
  return (
    <div ref={ref} className="report stack">
      <ErrorNote error={error} />
      {outcome && (
        <OutcomeNote outcome={outcome} control={renameButton}>
          {entry && (
            <Button className="small" singleClick disabled={busy} onClick={() => actions.restore(entry)}>
              Restore
            </Button>
          )}
          {outcome.canRetryUndo && (
            <Button className="small" singleClick disabled={busy} onClick={actions.undo}>
              Try again
            </Button>
          )}
        </OutcomeNote>
      )}
      {renaming && (
        <TextInputDialog
          title="Rename this file"
          verb="Rename"
          label="New path"
          hint={`Inside ${escapeLine(renaming.folder)}, with / between its parts.`}
          initial={renaming.path}
          onAnswer={(to) => actions.rename(renaming.name, to)}
          onClose={() => setRenaming(null)}
        >
          <p>
            Your folder cannot take <UntrustedLine text={renaming.name} /> under that name. It gets the new one in the
            task's copy, and you can then apply it.
          </p>
        </TextInputDialog>
      )}
    </div>
  );
}
