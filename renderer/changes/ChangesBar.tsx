import { Bell, History, Maximize2, Minimize2, Undo2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Review } from '../../electron/protocol/changes.ts';
import { plural } from '../../electron/protocol/format.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { useApprovals } from '../approvals/ApprovalCards.tsx';
import { Button } from '../ui/Button.tsx';
import { Segmented } from '../ui/Field.tsx';
import { formatTaskTitle } from '../ui/format.ts';
import { Spinner } from '../ui/Spinner.tsx';
import { ApplyHistory } from './ApplyHistory.tsx';
import { leaveFullWindow, showReview } from './showReview.ts';
import { useSavedReviews } from './state.ts';
import type { ReviewActions } from './useReviewActions.ts';

const LAYOUTS = { unified: 'One column', split: 'Side by side' };

interface Props {
  task: Task;
  review: Review | null;
  fullWindow: boolean;
  actions: ReviewActions;
}

export function ChangesBar({ task, review, fullWindow, actions }: Props): ReactElement {
  const layout = useSavedReviews((saved) => saved.layout);
  // The approval cards are hidden while the review fills the window, so this bar shows their number.
  const waiting = useApprovals(task.id).filter(({ kind }) => kind !== 'apply').length;
  const pending = review?.changes.length ?? 0;
  const [historyShown, setHistoryShown] = useState(false);

  function showHistory(): void {
    // An undo in the history dialog would make the last outcome untrue.
    actions.dismissOutcome();
    setHistoryShown(true);
  }

  return (
    <header className="bar">
      <h2>Changes</h2>
      {pending > 0 && <span className="tag muted">{pending.toLocaleString('en')}</span>}
      {actions.busy && <Spinner />}
      <span className="clip grow muted">{fullWindow && formatTaskTitle(task)}</span>
      {fullWindow && waiting > 0 && (
        <Button className="warn" icon={Bell} onClick={leaveFullWindow}>
          {plural(waiting, 'approval waits', 'approvals wait')}
        </Button>
      )}
      {review && review.undoable > 0 && (
        <Button
          variant="quiet"
          className="shrinks"
          icon={Undo2}
          title={`Take the last ${plural(review.undoable, 'applied change')} back out of your folder`}
          singleClick
          disabled={actions.busy}
          onClick={actions.undo}
        >
          <span className="clip">Undo last apply</span>
        </Button>
      )}
      {task.folders.length > 0 && (
        <Button variant="quiet" icon={History} label="Apply history" onClick={showHistory}>
          {(fullWindow || !review?.undoable) && 'History'}
        </Button>
      )}
      {fullWindow && (
        <Segmented
          label="Layout"
          value={layout}
          options={LAYOUTS}
          onChange={(chosen) => useSavedReviews.setState({ layout: chosen })}
        />
      )}
      {(fullWindow || pending > 0) && (
        <Button
          variant={fullWindow ? 'plain' : 'quiet'}
          icon={fullWindow ? Minimize2 : Maximize2}
          label={fullWindow ? undefined : 'Review in the whole window'}
          onClick={fullWindow ? leaveFullWindow : () => showReview(task.id)}
        >
          {fullWindow && 'Back to the chat'}
        </Button>
      )}
      {historyShown && <ApplyHistory task={task.id} onClose={() => setHistoryShown(false)} />}
    </header>
  );
}
