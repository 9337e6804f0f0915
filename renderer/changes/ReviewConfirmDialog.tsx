import type { ReactElement } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import { TRASH_RETENTION } from '../trash/retention.ts';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { ChangedPaths, PathList } from './PathList.tsx';
import { indexGroups } from './selection.ts';
import { isApplicable, type ReviewActions } from './useReviewActions.ts';

const GROUPED = 'A database and its side files, the two ends of a move, and the like are decided as one.';
const REPLACED = "These go together, since a file and a folder have taken each other's place.";

export function ReviewConfirmDialog({ actions }: { actions: ReviewActions }): ReactElement | null {
  if (!actions.question) return null;
  const { about, selection } = actions.question;
  const { changes, hunk } = selection;
  const answers = { onConfirm: async () => actions.confirm() && 'stay', onClose: actions.dismissQuestion };
  const first = <UntrustedLine text={changes[0]?.name ?? ''} />;
  const list = <ChangedPaths changes={changes} />;
  const isGrouped = indexGroups(changes).size > 0;

  if (about === 'discard' && hunk !== undefined) {
    return (
      <ConfirmDialog title="Discard this part?" verb="Discard" {...answers}>
        <p>
          Part {hunk + 1} of {first} goes back to what is in your folder, and the task's other edits to it stay. Your
          folder is not touched. You can restore the part from the trash {TRASH_RETENTION}.
        </p>
      </ConfirmDialog>
    );
  }
  if (about === 'discard') {
    return (
      <ConfirmDialog title={`Discard ${plural(changes.length, 'change')}?`} verb="Discard" {...answers}>
        <p>
          The task's copy goes back to what is in your folder. Your folder is not touched. You can restore{' '}
          {changes.length === 1 ? 'the change' : 'the changes'} from the trash {TRASH_RETENTION}.
        </p>
        {isGrouped && <p>{GROUPED}</p>}
        {list}
      </ConfirmDialog>
    );
  }
  if (about === 'host' || about === 'task') {
    return (
      <ConfirmDialog
        title={about === 'host' ? 'Keep your version?' : "Keep the task's version?"}
        verb={about === 'host' ? 'Keep mine' : "Keep the task's"}
        variant="primary"
        {...answers}
      >
        {about === 'host' ? (
          <p>
            Your folder stays as it is, and the task's change to {first} is dropped from its copy. You can restore that
            change from the trash {TRASH_RETENTION}.
          </p>
        ) : (
          <p>
            The task's change to {first} stays in the review, and still has to be applied. Only then does it replace
            your version.
          </p>
        )}
        {isGrouped && <p>{GROUPED}</p>}
        {isGrouped && list}
      </ConfirmDialog>
    );
  }
  if (about === 'expanded') {
    return (
      <ConfirmDialog
        key={about}
        title={`Apply ${plural(changes.length, 'change')}?`}
        verb="Apply"
        variant="primary"
        {...answers}
      >
        <p>{isGrouped ? GROUPED : REPLACED}</p>
        {list}
      </ConfirmDialog>
    );
  }
  const cautions = changes
    .filter(isApplicable)
    .flatMap(({ name, caution }) => (caution ? [{ path: name, reason: caution }] : []));
  return (
    <ConfirmDialog title="Take a second look" verb="Apply anyway" variant="primary" {...answers}>
      <p>Changes like these always need your yes, whatever the mode.</p>
      <PathList paths={cautions} />
    </ConfirmDialog>
  );
}
