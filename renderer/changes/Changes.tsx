import './changes.css';
import { FileDiff } from 'lucide-react';
import { type ReactElement, useDeferredValue, useEffect, useEffectEvent, useMemo, useRef, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { RepositoryPanel } from './branch/RepositoryPanel.tsx';
import { ChangesBar } from './ChangesBar.tsx';
import { SendComments } from './comments/SendComments.tsx';
import { ChangeList, type ChangeListHandle, MAX_EXPANDED_FILES } from './files/ChangeList.tsx';
import { IgnoredPaths } from './IgnoredPaths.tsx';
import { FileFilter, ReviewNavigator } from './navigator/ReviewNavigator.tsx';
import { filterChanges } from './navigator/tree.ts';
import { PathList } from './PathList.tsx';
import { ReviewConfirmDialog } from './ReviewConfirmDialog.tsx';
import { ReviewOutcome } from './ReviewOutcome.tsx';
import { ReviewSummary } from './ReviewSummary.tsx';
import { leaveFullWindow, REVIEW_ID } from './showReview.ts';
import { useReviewPosition, useSavedReviews } from './state.ts';
import { useReview } from './useReview.ts';
import { useReviewActions } from './useReviewActions.ts';

export function Changes({ task }: { task: Task }): ReactElement {
  const { data: review, error, reload } = useReview(task.id);
  const actions = useReviewActions(task.id, review?.changes ?? [], reload);
  const fullWindow = useReviewPosition((place) => place.fullWindowTask === task.id);
  const layout = useSavedReviews((saved) => (fullWindow ? saved.layout : 'narrow'));
  const list = useRef<ChangeListHandle>(null);
  const [filter, setFilter] = useState('');
  const deferredFilter = useDeferredValue(filter);
  const shown = useMemo(() => filterChanges(review?.changes ?? [], deferredFilter), [review, deferredFilter]);
  const pending = review?.changes.length ?? null;

  const dismissOutcome = useEffectEvent(actions.dismissOutcome);
  useEffect(() => {
    if (task.state === 'running') dismissOutcome();
  }, [task.state]);

  // Once nothing is left to review, the full-window review gives way to the chat.
  useEffect(() => {
    if (pending !== 0) return;
    leaveFullWindow();
    setFilter('');
  }, [pending]);

  useEffect(() => {
    return () =>
      useReviewPosition.setState(({ fullWindowTask }) => ({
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
  const summary = review && Boolean(pending) && <ReviewSummary review={review} shown={shown} actions={actions} />;
  return (
    <section className={`changes ${fullWindow ? 'whole' : ''}`} aria-label="Changes">
      <ChangesBar task={task} review={review} fullWindow={fullWindow} actions={actions} />
      <div className="review-panes">
        {fullWindow && review && (
          <ReviewNavigator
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
          {/* Without a folder there is no button in here, and the keyboard could not otherwise scroll it. */}
          <div id={REVIEW_ID} className="review" tabIndex={task.folders.length > 0 ? -1 : 0} data-scrolls>
            <div className={`stack ${fullWindow && shown.length > MAX_EXPANDED_FILES ? 'long' : ''}`}>
              <ErrorNote error={error} />
              {review?.problem && (
                <Callout tone="warn">
                  {review.incomplete && <strong>The sandbox may hold changes that are not listed. </strong>}
                  {escapeHidden(review.problem)}
                </Callout>
              )}
              <ReviewOutcome changes={review?.changes ?? []} actions={actions} />
              {!fullWindow && summary}
              {repositories.map((repository) => (
                <RepositoryPanel key={repository.folder} task={task} repository={repository} />
              ))}
              {!fullWindow && ((pending ?? 0) > MAX_EXPANDED_FILES || filter) && (
                <FileFilter filter={filter} onFilter={onFilter} />
              )}
              {review && shown.length > 0 && (
                <ChangeList ref={list} task={task.id} review={review} shown={shown} layout={layout} actions={actions} />
              )}
              {Boolean(pending) && shown.length === 0 && <p className="muted">No changed file has that in its name.</p>}
              {pending === 0 && !review?.incomplete && (
                <EmptyState icon={FileDiff} title="No changes to review">
                  What the agent changes in its copy of your folder shows up here.
                </EmptyState>
              )}
              {review && task.folders.length > 0 && (
                <div className="review-extras stack">
                  {review.unavailable.length > 0 && (
                    <Disclosure
                      summary={`${plural(review.unavailable.length, 'path')} missing from the task's copy`}
                      startsOpen
                    >
                      <PathList paths={review.unavailable} />
                    </Disclosure>
                  )}
                  <IgnoredPaths task={task} left={review.left} onPulled={reload} />
                </div>
              )}
            </div>
          </div>
          <SendComments task={task.id} />
        </div>
      </div>
      <ReviewConfirmDialog actions={actions} />
    </section>
  );
}
