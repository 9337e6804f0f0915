import './chat.css';
import { MessageSquare } from 'lucide-react';
import { type ReactElement, useMemo, useRef } from 'react';
import { MAIN_AGENT, type Task } from '../../electron/protocol/task.ts';
import { visible } from '../../electron/protocol/visible.ts';
import type { Thread } from '../engine/reducers.ts';
import { useThread } from '../engine/useThread.ts';
import { Trouble } from '../kit/Callout.tsx';
import { Empty } from '../kit/Empty.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { useFollow } from '../kit/useFollow.ts';
import { Composer } from './Composer.tsx';
import { Items } from './Items.tsx';
import { timelineOf } from './timeline.ts';

/** The task's failure, unless the conversation already tells of it. */
function untoldError({ error }: Task, thread: Thread): string | null {
  if (!error) return null;
  const told = thread.messages.some(({ role, text }) => role === 'error' && text.includes(error.message));
  return told ? null : visible(error.message);
}

function Activity({ task }: { task: Task }): ReactElement | null {
  if (task.sandbox.state === 'starting') return <Progress>{task.sandbox.progress ?? 'Starting the sandbox…'}</Progress>;
  return task.state === 'running' ? <Progress>Working…</Progress> : null;
}

export function Chat({ task }: { task: Task }): ReactElement {
  const { thread, error } = useThread(task.id);
  const timeline = useMemo(() => thread && timelineOf(thread), [thread]);
  const scroller = useRef<HTMLElement>(null);
  useFollow(scroller);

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
          {timeline && <Items timeline={timeline} agent={MAIN_AGENT} />}
          <Trouble error={error ?? (thread && untoldError(task, thread))} />
          <Activity task={task} />
        </div>
      </section>
      <Composer task={task} onSent={() => scroller.current?.scrollTo(0, scroller.current.scrollHeight)} />
    </>
  );
}
