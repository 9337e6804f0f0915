import './changes.css';
import { FileDiff } from 'lucide-react';
import { type ReactElement, useDeferredValue, useEffect, useEffectEvent, useMemo, useRef, useState } from 'react';
import type { Task } from '../../electron/protocol/task.ts';
import { visible } from '../../electron/protocol/visible.ts';
import { useEngine } from '../engine/store.ts';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Disclosure } from '../kit/Disclosure.tsx';
import { Empty } from '../kit/Empty.tsx';
import { count } from '../kit/words.ts';
import { Repository } from './branch/Repository.tsx';
import { ChangeList, type ListHandle, MOST_OPEN } from './ChangeList.tsx';
import { ChangesBar } from './ChangesBar.tsx';
import { SendComments } from './comments/SendComments.tsx';
import { LeftPaths } from './LeftPaths.tsx';
import { Filter, Navigator } from './Navigator.tsx';
import { PathList } from './PathList.tsx';
import { Report } from './Report.tsx';
import { ReviewQuestion } from './ReviewQuestion.tsx';
import { Summary } from './Summary.tsx';
import { leaveWholeWindow, REVIEW_ID } from './showReview.ts';
import { keepNotesOf, usePlace, useSaved } from './state.ts';
import { filtered } from './tree.ts';
import { useReview } from './useReview.ts';
import { useReviewActions } from './useReviewActions.ts';

export function Changes({ task }: { task: Task }): ReactElement {
  const { data: review, error, reload } = useReview(task.id);
  const actions = useReviewActions(task.id, review?.changes ?? [], reload);
  const fullWindow = usePlace((place) => place.fullWindowTask === task.id);
  const layout = useSaved((saved) => (fullWindow ? saved.layout : 'narrow'));
  const list = useRef<ListHandle>(null);
  const [filter, setFilter] = useState('');
  const deferredFilter = useDeferredValue(filter);
  const shown = useMemo(() => filtered(review?.changes ?? [], deferredFilter), [review, deferredFilter]);
  const pending = review?.changes.length ?? null;

  const dismissOutcome = useEffectEvent(actions.dismissOutcome);
  useEffect(() => {
    if (task.state === 'running') dismissOutcome();
  }, [task.state]);

  // Once nothing is left to review, the full-window review gives way to the chat.
  useEffect(() => {
    if (pending !== 0) return;
    leaveWholeWindow();
    setFilter('');
  }, [pending]);

  useEffect(() => {
    keepNotesOf(useEngine.getState().overview.value?.tasks.map(({ id }) => id) ?? [task.id]);
    return () =>
      usePlace.setState(({ fullWindowTask }) => ({
        fullWindowTask: fullWindowTask === task.id ? null : fullWindowTask,
        current: null,
      }));
  }, [task.id]);

  function onFilter(text: string): void {
    setFilter(text);
    if (fullWindow) document.getElementById(REVIEW_ID)?.scrollTo(0, 0);
  }

  const hasWork = Boolean(pending || review?.undoable);
  const repositories = (review?.repositories ?? []).filter(
    ({ lists, branch, problem }) => hasWork || lists.length > 0 || branch || problem,
  );
  const summary = review && Boolean(pending) && <Summary review={review} shown={shown} actions={actions} />;
  return (
    <section className={`changes ${fullWindow ? 'whole' : ''}`} aria-label="Changes">
      <ChangesBar task={task} review={review} fullWindow={fullWindow} actions={actions} />
      <div className="review-panes">
        {fullWindow && review && (
          <Navigator
            task={task.id}
            changes={review.changes}
            shown={shown}
            filter={filter}
            onFilter={onFilter}
            goTo={(name, focus) => list.current?.goTo(name, focus)}
          />
        )}
        <div className="review-main">
          {fullWindow && summary}
          <div id={REVIEW_ID} className="review" tabIndex={-1} data-scrolls>
            <div className={`stack ${fullWindow && shown.length > MOST_OPEN ? 'long' : ''}`}>
              <Trouble error={error} />
              {review?.problem && (
                <Callout tone="warn">
                  {review.incomplete && <strong>The sandbox may hold changes that are not listed. </strong>}
                  {visible(review.problem)}
                </Callout>
              )}
              <Report changes={review?.changes ?? []} actions={actions} />
              {!fullWindow && summary}
              {repositories.map((repository) => (
                <Repository key={repository.folder} task={task} repository={repository} />
              ))}
              {!fullWindow && ((pending ?? 0) > MOST_OPEN || filter) && <Filter filter={filter} onFilter={onFilter} />}
              {review && shown.length > 0 && (
                <ChangeList ref={list} task={task.id} review={review} shown={shown} layout={layout} actions={actions} />
              )}
              {Boolean(pending) && shown.length === 0 && <p className="muted">No changed file has that in its name.</p>}
              {pending === 0 && !review?.incomplete && (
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
                  <LeftPaths task={task} left={review.left} onPulled={reload} />
                </div>
              )}
            </div>
          </div>
          <SendComments task={task.id} />
        </div>
      </div>
      <ReviewQuestion actions={actions} />
    </section>
  );
}
