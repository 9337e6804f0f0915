import {
  CalendarClock,
  CalendarX,
  CircleAlert,
  CircleCheck,
  CirclePause,
  ClipboardList,
  FileDiff,
  Hand,
  type LucideIcon,
  MessageCircleQuestion,
  NotebookPen,
  X,
} from 'lucide-react';
import { type ReactElement, useEffect, useRef } from 'react';
import { getItemSubject, type InboxGroup, type InboxItem, type InboxKind } from '../../electron/protocol/inbox.ts';
import { escapeLine, escapeProse } from '../../electron/protocol/text/hidden-characters.ts';
import { toast, toastOnFailure } from '../app/Toast.tsx';
import { showTask, useView } from '../app/view.ts';
import { showReview } from '../changes/showReview.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { showSchedule } from '../schedules/navigation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { formatDateTime, formatTaskTitle } from '../ui/format.ts';
import { useInbox } from './store.ts';

interface Kind {
  icon: LucideIcon;
  /** This is the label of the next step's button. */
  step: string;
  /** Without this, the step opens the task or the schedule. It is given their id. */
  take?(id: string): unknown;
}

/** No step decides anything, since a row does not show all that would be decided. */
const KINDS: Record<InboxKind, Kind> = {
  approval: { icon: Hand, step: 'Decide' },
  question: { icon: MessageCircleQuestion, step: 'Answer' },
  plan: { icon: ClipboardList, step: 'Read the plan' },
  changes: { icon: FileDiff, step: 'Review', take: showReview },
  notes: { icon: NotebookPen, step: 'Decide' },
  schedule_proposal: { icon: CalendarClock, step: 'Decide' },
  finished: { icon: CircleCheck, step: 'Open' },
  failed: { icon: CircleAlert, step: 'Retry', take: (task) => call('task/retry', { task }) },
  interrupted: { icon: CirclePause, step: 'Retry', take: (task) => call('task/retry', { task }) },
  paused: { icon: CirclePause, step: 'Continue', take: (task) => call('task/continue', { task }) },
  run_not_started: { icon: CalendarX, step: 'Open the schedule' },
  schedule_paused: { icon: CalendarX, step: 'Open the schedule' },
};

const TONES: Record<InboxGroup, string> = { waiting: 'accent', trouble: 'warn', finished: 'good' };

/** An open task is marked as seen by being shown. A schedule's page shows what all of its own items say, so they all go. */
function open(item: InboxItem): void {
  if (item.task) showTask(item.task);
  else {
    const own = useInbox.getState().items?.filter(({ task, schedule }) => !task && schedule === item.schedule) ?? [];
    toastOnFailure(call('inbox/dismiss', { ids: own.map(({ id }) => id) }));
    showSchedule(getItemSubject(item));
  }
}

export function InboxRow({ item, onDismiss }: { item: InboxItem; onDismiss(): void }): ReactElement {
  const { icon: Icon, step, take } = KINDS[item.kind];
  const title = formatTaskTitle(item);
  const subject = getItemSubject(item);
  const isMarked = useView((view) => view.inboxMark === subject);
  const row = useRef<HTMLLIElement>(null);
  const { busy, error, run } = useMutation(toast);

  useEffect(() => {
    if (isMarked) row.current?.scrollIntoView({ block: 'nearest' });
  }, [isMarked]);

  return (
    <li ref={row} className="inbox-item" aria-current={isMarked || undefined}>
      <Icon className={item.kind === 'failed' ? 'bad' : TONES[item.group]} />
      <button type="button" className="inbox-text" onClick={() => open(item)}>
        <strong className="clip">{title}</strong>
        <span>{item.summary}</span>
        {item.detail && (
          <span className="inbox-detail muted">
            {(item.kind === 'approval' ? escapeLine : escapeProse)(item.detail)}
          </span>
        )}
        <span className="clip small muted">
          {[formatDateTime(item.at), escapeLine(item.folders.join(', ')), item.task && item.schedule && 'Scheduled']
            .filter(Boolean)
            .join(' · ')}
        </span>
      </button>
      <div className="inbox-steps row">
        <Button
          aria-label={`${step}: ${title}`}
          singleClick
          disabled={busy}
          onClick={() => (take ? run(async () => take(subject)) : open(item))}
        >
          {step}
        </Button>
        {item.group !== 'waiting' && (
          <Button variant="quiet" icon={X} label={`Dismiss: ${title}`} singleClick onClick={onDismiss} />
        )}
      </div>
      <ErrorNote error={error} />
    </li>
  );
}
