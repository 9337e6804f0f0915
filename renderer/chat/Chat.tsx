import './chat.css';
import { MessageSquare } from 'lucide-react';
import { type ReactElement, useCallback, useEffect, useMemo, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import type { Checkpoint } from '../../electron/protocol/changes.ts';
import type { Handover } from '../../electron/protocol/handover.ts';
import { MAIN_AGENT, type Message, type Task } from '../../electron/protocol/task.ts';
import { visible } from '../../electron/protocol/visible.ts';
import type { Thread } from '../engine/reducers.ts';
import { useEngine } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import { useThread } from '../engine/useThread.ts';
import { HandedFiles } from '../files/Handed.tsx';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Empty } from '../kit/Empty.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { useFollow } from '../kit/useFollow.ts';
import { Activity } from './Activity.tsx';
import { Composer } from './Composer.tsx';
import { ForwardMark, ForwardQuestion } from './Forward.tsx';
import { Items } from './Items.tsx';
import { isTurnUnderWay } from './isTurnUnderWay.ts';
import { MovedNote } from './MovedNote.tsx';
import type { Moved } from './moveTo.ts';
import { currentPlan } from './Plan.tsx';
import { Resend } from './Resend.tsx';
import { RewindMark, RewindQuestion } from './Rewind.tsx';
import { type Item, timelineOf } from './timeline.ts';
import { useCheckpoints } from './useCheckpoints.ts';
import { useStretch } from './useStretch.ts';

/**
 * Returns the task's error, unless the conversation already shows it. Interruptions and pauses are not errors, and have
 * their own notices.
 */
function untoldError({ state, error }: Task, thread: Thread): string | null {
  if (!error || state === 'paused' || error.code === 'interrupted') return null;
  const isShown = thread.messages.some(({ role, text }) => role === 'error' && text.includes(error.message));
  return isShown ? null : visible(error.message);
}

const NO_FILES: Handover[] = [];

/** Returns a query revision that changes whenever a file may have been attached or offered. */
function lastHandover(thread: Thread | null): string {
  const request = thread?.messages.findLast(({ role }) => role === 'user');
  const offers = thread?.actions.filter(({ tool, state }) => tool === 'offer_file' && state === 'done');
  return `${request?.id} ${offers?.length}`;
}

export function Chat({ task }: { task: Task }): ReactElement {
  const { thread, error } = useThread(task.id);
  const timeline = useMemo(() => thread && timelineOf(thread), [thread]);
  const scroller = useRef<HTMLElement>(null);
  useFollow(scroller);
  const checkpoints = useCheckpoints(task, timeline?.get(MAIN_AGENT));
  const taskFiles = useQuery('file/list', { task: task.id }, lastHandover(thread)).data ?? NO_FILES;
  const { from, to, showEarlier, showLater, showLatest } = useStretch(
    scroller,
    timeline ? (timeline.get(MAIN_AGENT)?.length ?? 0) : undefined,
  );
  const [rewindTarget, setRewindTarget] = useState<{ checkpoint: Checkpoint; edit?: Message } | null>(null);
  const openRewind = useCallback((what: 'rewind' | 'edit', request: string, checkpoint: Checkpoint): void => {
    const edit = useEngine.getState().thread?.value?.messages.find(({ id }) => what === 'edit' && id === request);
    setRewindTarget({ checkpoint, edit });
  }, []);
  // The dialog keeps the checkpoints as they were when it opened, since going forward changes the list.
  const [forward, setForward] = useState<Checkpoint[] | null>(null);
  const [moved, setMoved] = useState<Moved | null>(null);

  useEffect(() => {
    if (task.state === 'running') setMoved(null);
  }, [task.state]);

  function renderRewindMark({ id }: Item): ReactElement | undefined {
    const checkpoint = checkpoints.before.get(id);
    return checkpoint && <RewindMark checkpoint={checkpoint} request={id} onChoose={openRewind} />;
  }

  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard can only scroll what it can focus */}
      <section ref={scroller} className="chat" aria-label="Chat" tabIndex={0}>
        <div className="chat-column">
          {timeline?.size === 0 && task.state === 'idle' && (
            <Empty icon={MessageSquare} title="No messages yet">
              Tell the agent what you want done.
            </Empty>
          )}
          {!timeline && !error && <Progress>Opening the chat…</Progress>}
          {from > 0 && (
            <Button variant="quiet" className="more earlier" onClick={showEarlier}>
              Show earlier messages
            </Button>
          )}
          <HandedFiles value={taskFiles}>
            {timeline && <Items timeline={timeline} agent={MAIN_AGENT} from={from} to={to} before={renderRewindMark} />}
          </HandedFiles>
          {to !== undefined && (
            <Button variant="quiet" className="more" onClick={showLater}>
              Show later messages
            </Button>
          )}
          {moved && (
            <MovedNote
              task={task}
              moved={moved}
              canReturn={checkpoints.rewound.some(({ number }) => number === moved.from)}
              onMoved={setMoved}
            />
          )}
          <Trouble error={error ?? (thread && untoldError(task, thread))} />
          <Activity task={task} />
          {checkpoints.rewound.length > 0 && to === undefined && !isTurnUnderWay(task) && (
            <ForwardMark turns={checkpoints.rewound.length} onChoose={() => setForward(checkpoints.rewound)} />
          )}
        </div>
      </section>
      <Composer
        task={task}
        plan={currentPlan(timeline?.get(MAIN_AGENT) ?? [])}
        onSent={() => {
          flushSync(showLatest);
          scroller.current?.scrollTo(0, scroller.current.scrollHeight);
        }}
      />
      {forward && (
        <ForwardQuestion task={task} checkpoints={forward} onMoved={setMoved} onClose={() => setForward(null)} />
      )}
      {rewindTarget?.edit && (
        <Resend
          task={task}
          request={rewindTarget.edit}
          checkpoint={rewindTarget.checkpoint}
          files={taskFiles}
          onMoved={setMoved}
          onClose={() => setRewindTarget(null)}
        />
      )}
      {rewindTarget && !rewindTarget.edit && (
        <RewindQuestion
          task={task}
          checkpoint={rewindTarget.checkpoint}
          onMoved={setMoved}
          onClose={() => setRewindTarget(null)}
        />
      )}
    </>
  );
}
