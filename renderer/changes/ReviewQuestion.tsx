import type { ReactElement } from 'react';
import { Confirm } from '../kit/Dialog.tsx';
import { Name } from '../kit/Exact.tsx';
import { count } from '../kit/words.ts';
import { KEPT } from '../trash/words.ts';
import { PathList } from './PathList.tsx';
import { groupsOf } from './selection.ts';
import { isApplicable, type ReviewActions } from './useReviewActions.ts';

const GROUPED = 'A database and its side files, the two ends of a move, and the like are decided as one.';
const REPLACED = "These go together, since a file and a folder have taken each other's place.";

export function ReviewQuestion({ actions }: { actions: ReviewActions }): ReactElement | null {
  if (!actions.question) return null;
  const { about, selection } = actions.question;
  const { changes, hunk } = selection;
  const answers = { onConfirm: async () => actions.confirm() && 'stay', onClose: actions.dismissQuestion };
  const first = <Name text={changes[0]?.name ?? ''} />;
  const list = <PathList paths={changes.map(({ name, kind }) => ({ path: name, reason: kind }))} />;
  const isGrouped = groupsOf(changes).size > 0;

  if (about === 'discard' && hunk !== undefined) {
    return (
      <Confirm title="Discard this part?" verb="Discard" {...answers}>
        <p>
          Part {hunk + 1} of {first} goes back to what is in your folder, and the task's other edits to it stay. Your
          folder is not touched. You can restore the part from the trash {KEPT}.
        </p>
      </Confirm>
    );
  }
  if (about === 'discard') {
    return (
      <Confirm title={`Discard ${count(changes.length, 'change')}?`} verb="Discard" {...answers}>
        <p>
          The task's copy goes back to what is in your folder. Your folder is not touched. You can restore{' '}
          {changes.length === 1 ? 'the change' : 'the changes'} from the trash {KEPT}.
        </p>
        {isGrouped && <p>{GROUPED}</p>}
        {list}
      </Confirm>
    );
  }
  if (about === 'host' || about === 'task') {
    return (
      <Confirm
        title={about === 'host' ? 'Keep your version?' : "Keep the task's version?"}
        verb={about === 'host' ? 'Keep mine' : "Keep the task's"}
        variant="primary"
        {...answers}
      >
        {about === 'host' ? (
          <p>
            Your folder stays as it is, and the task's change to {first} is dropped from its copy. You can restore that
            change from the trash {KEPT}.
          </p>
        ) : (
          <p>The task's {first} stays in the review. It replaces yours only when you apply it.</p>
        )}
        {isGrouped && <p>{GROUPED}</p>}
        {isGrouped && list}
      </Confirm>
    );
  }
  if (about === 'expanded') {
    return (
      <Confirm
        key={about}
        title={`Apply ${count(changes.length, 'change')}?`}
        verb="Apply"
        variant="primary"
        {...answers}
      >
        <p>{isGrouped ? GROUPED : REPLACED}</p>
        {list}
      </Confirm>
    );
  }
  const cautions = changes
    .filter(isApplicable)
    .flatMap(({ name, caution }) => (caution ? [{ path: name, reason: caution }] : []));
  return (
    <Confirm title="Take a second look" verb="Apply anyway" variant="primary" {...answers}>
      <p>Changes like these always need your yes, whatever the mode.</p>
      <PathList paths={cautions} />
    </Confirm>
  );
}
