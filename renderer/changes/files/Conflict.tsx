import { type ReactElement, useState } from 'react';
import type { Change } from '../../../electron/protocol/changes.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout } from '../../ui/Callout.tsx';
import { ScrollBox } from '../../ui/CodeBox.tsx';
import { ConfirmDialog } from '../../ui/Dialog.tsx';
import { guessLanguage } from '../../ui/highlight/highlight.ts';
import { UntrustedLine } from '../../ui/UntrustedText.tsx';
import { Diff } from '../diff/Diff.tsx';
import type { ReviewActions } from '../useReviewActions.ts';

interface Props {
  change: Change;
  /** The other changes of its group, which are decided together with it. */
  companions: readonly Change[];
  fingerprint: string;
  /** The hunks of a clean merge as of `fingerprint`, or null if the two versions cannot be merged. */
  merge: string | null;
  disabled: boolean;
  actions: ReviewActions;
}

function describeSubject({ movedFrom, movedTo }: Change, companions: readonly Change[]): string {
  if (companions.length === 0) return 'This';
  return companions.length === 1 && (movedFrom || movedTo)
    ? 'One end of this move'
    : 'This, or a file that goes with it,';
}

export function Conflict({ change, companions, fingerprint, merge, disabled, actions }: Props): ReactElement {
  const { name } = change;
  const changes = [change, ...companions];
  // The preview keeps its own fingerprint, so that confirming covers only the merge that it shows.
  const [preview, setPreview] = useState<{ merge: string; fingerprint: string } | null>(null);
  const guarded = { singleClick: true, disabled };
  return (
    <Callout tone="warn">
      <div className="stack">
        {describeSubject(change, companions)} also changed in your folder.{' '}
        {merge === null
          ? 'Choose which version to keep.'
          : 'Keep one version, or merge them: the edits do not overlap.'}{' '}
        Your folder changes only when you then apply it.
        <div className="row wrap">
          <Button {...guarded} onClick={() => actions.resolve({ fingerprint, changes }, 'host')}>
            Keep mine…
          </Button>
          <Button {...guarded} onClick={() => actions.resolve({ fingerprint, changes }, 'task')}>
            Keep the task's{companions.length > 0 && '…'}
          </Button>
          {merge !== null && (
            <Button {...guarded} onClick={() => setPreview({ merge, fingerprint })}>
              Merge both…
            </Button>
          )}
        </div>
      </div>
      {preview && (
        <ConfirmDialog
          title="Merge both versions?"
          verb="Use this merge"
          variant="primary"
          onConfirm={async () => actions.resolve({ fingerprint: preview.fingerprint, changes }, 'merge')}
          onClose={() => setPreview(null)}
        >
          <p>
            Your edits to <UntrustedLine text={name} /> stay, and the task's are added as shown. Your folder changes
            only when you apply the result. The task's own version goes to the trash.
          </p>
          <ScrollBox label="Merge preview">
            {preview.merge ? (
              <Diff hunks={preview.merge} language={guessLanguage(name)} />
            ) : (
              <pre>Your version has all of them already.</pre>
            )}
          </ScrollBox>
        </ConfirmDialog>
      )}
    </Callout>
  );
}
