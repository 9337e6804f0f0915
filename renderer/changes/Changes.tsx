import './changes.css';
import { FileDiff, Maximize2, Minimize2, Undo2 } from 'lucide-react';
import { type ReactElement, useEffect, useEffectEvent } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { visible } from '../../electron/protocol/visible.ts';
import { useView } from '../app/view.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Disclosure } from '../kit/Disclosure.tsx';
import { Empty } from '../kit/Empty.tsx';
import { Spinner } from '../kit/Spinner.tsx';
import { count } from '../kit/words.ts';
import { Branches } from './Branches.tsx';
import { ChangeList } from './ChangeList.tsx';
import { LeftPaths } from './LeftPaths.tsx';
import { PathList } from './PathList.tsx';
import { Report } from './Report.tsx';
import { ReviewQuestion } from './ReviewQuestion.tsx';
import { REVIEW_ID } from './showReview.ts';
import { useReview } from './useReview.ts';
import { useReviewActions } from './useReviewActions.ts';

export function Changes({ task }: { task: Task }): ReactElement {
  const { data: review, error, reread } = useReview(task.id);
  const actions = useReviewActions(task.id, reread);
  const wide = useView((view) => view.wideReview);
  const pending = review?.changes.length ?? null;

  const dismissOutcome = useEffectEvent(actions.dismissOutcome);
  useEffect(() => {
    if (task.state === 'running') dismissOutcome();
  }, [task.state]);

  // With nothing left to review, the list of tasks is of more use than the room.
  useEffect(() => {
    if (pending === 0) useView.setState({ wideReview: false });
  }, [pending]);

  return (
    <section className="changes" aria-label="Changes">
      <header className="bar">
        <h2>Changes</h2>
        {Boolean(pending) && <span className="tag muted">{pending?.toLocaleString('en')}</span>}
        {actions.busy && <Spinner />}
        <span className="grow" />
        {review && review.undoable > 0 && (
          <Button
            look="quiet"
            icon={Undo2}
            title={`Take the last ${count(review.undoable, 'applied change')} back out of your folder`}
            decisive
            disabled={actions.busy}
            onClick={actions.undo}
          >
            Undo last apply
          </Button>
        )}
        {(wide || Boolean(pending)) && (
          <Button
            look="quiet"
            icon={wide ? Minimize2 : Maximize2}
            label={wide ? 'Narrow the review' : 'Widen the review'}
            onClick={() => useView.setState({ wideReview: !wide })}
          />
        )}
      </header>
      <div id={REVIEW_ID} className="review" tabIndex={-1}>
        <div className="stack">
          <Trouble error={error} />
          {review?.problem && <Callout tone="warn">{visible(review.problem)}</Callout>}
          <Report changes={review?.changes ?? []} actions={actions} />
          {review && review.changes.length > 0 && <ChangeList task={task.id} review={review} actions={actions} />}
          {pending === 0 && (
            <Empty icon={FileDiff} title="No changes to review">
              What the agent changes in its copy of your folder shows up here.
            </Empty>
          )}
          {review && task.folders.length > 0 && (
            <div className="review-extras stack">
              {review.unavailable.length > 0 && (
                <Disclosure
                  summary={`${count(review.unavailable.length, 'path')} missing from the task's copy`}
                  startsOpen
                >
                  <PathList paths={review.unavailable} />
                </Disclosure>
              )}
              <LeftPaths task={task} left={review.left} onPulled={reread} />
              {review.repositories.length > 0 && <Branches task={task} repositories={review.repositories} />}
            </div>
          )}
        </div>
      </div>
      <ReviewQuestion actions={actions} />
    </section>
  );
}
