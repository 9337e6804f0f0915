import type { ReactElement } from 'react';
import { Confirm } from '../kit/Dialog.tsx';
import { Name } from '../kit/Exact.tsx';
import { count } from '../kit/words.ts';
import { PathList } from './PathList.tsx';
import { isApplicable, type ReviewActions } from './useReviewActions.ts';

export function ReviewQuestion({ actions }: { actions: ReviewActions }): ReactElement | null {
  if (!actions.question) return null;
  const { about, selection } = actions.question;
  const answers = { onConfirm: async () => actions.confirm() && 'stay', onClose: actions.dismissQuestion };

  if (about === 'discard' && selection.hunk !== undefined) {
    return (
      <Confirm title="Discard this part?" verb="Discard" {...answers}>
        <p>
          Part {selection.hunk + 1} of <Name text={selection.changes[0]?.name ?? ''} /> goes back to what is in your
          folder, and the task's other edits to it stay. Your folder is not touched. This cannot be undone.
        </p>
      </Confirm>
    );
  }
  if (about === 'discard') {
    return (
      <Confirm title={`Discard ${count(selection.changes.length, 'change')}?`} verb="Discard" {...answers}>
        <p>The task's copy goes back to what is in your folder. Your folder is not touched. This cannot be undone.</p>
        <PathList paths={selection.changes.map(({ name, kind }) => ({ path: name, reason: kind }))} />
      </Confirm>
    );
  }
  if (about === 'reach') {
    return (
      <Confirm
        key={about}
        title={`Apply ${count(selection.changes.length, 'change')}?`}
        verb="Apply"
        look="primary"
        {...answers}
      >
        <p>These go together, since a file and a folder have taken each other's place.</p>
        <PathList paths={selection.changes.map(({ name, kind }) => ({ path: name, reason: kind }))} />
      </Confirm>
    );
  }
  const cautions = selection.changes
    .filter(isApplicable)
    .flatMap(({ name, caution }) => (caution ? [{ path: name, reason: caution }] : []));
  return (
    <Confirm title="Take a second look" verb="Apply anyway" look="primary" {...answers}>
      <p>Changes like these always need your yes, whatever the mode.</p>
      <PathList paths={cautions} />
    </Confirm>
  );
}
