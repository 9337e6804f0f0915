import type { ReactElement, ReactNode } from 'react';
import type { Schedule } from '../../electron/protocol/schedules.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { useDrafts } from '../app/drafts.ts';
import { showSettings, showTask } from '../app/view.ts';
import { Button } from '../ui/Button.tsx';
import { Callout } from '../ui/Callout.tsx';
import { getEditKey } from './draft.ts';
import { editSchedule } from './navigation.ts';

function Note({ tone, text, children }: { tone: 'muted' | 'warn'; text: string; children?: ReactNode }): ReactElement {
  return (
    <Callout tone={tone}>
      <div className="offer row wrap">
        <p>{escapeHidden(text)}</p>
        {children}
      </div>
    </Callout>
  );
}

/** Says what keeps a schedule from running, each with its next step. */
export function ScheduleNotes({ schedule }: { schedule: Schedule }): ReactElement {
  const { id, pause, obstacle, isQueued, lastRun } = schedule;
  const hasUnsavedEdits = useDrafts((drafts) => drafts[getEditKey(id)] !== undefined);
  const lastTask = lastRun?.task;
  const openLastRun = lastTask && <Button onClick={() => showTask(lastTask)}>Open the last run</Button>;
  const edit = (words: string): ReactElement => <Button onClick={() => editSchedule(id)}>{words}</Button>;
  return (
    <>
      {obstacle && (
        <Note tone="warn" text={`It cannot run. ${obstacle.message}`}>
          {obstacle.code === 'model_not_configured' && (
            <Button onClick={() => showSettings('models')}>Open the model settings</Button>
          )}
          {edit(obstacle.code.startsWith('model') ? 'Choose a model…' : 'Edit the schedule')}
        </Note>
      )}
      {pause && pause.by !== 'user' && (
        <Note tone="warn" text={`${pause.message} When all is in order, press Resume.`}>
          {pause.by === 'failures' && !obstacle && (openLastRun || edit('Edit the schedule'))}
          {pause.by === 'folder' && edit('Edit the schedule')}
        </Note>
      )}
      {isQueued && lastRun?.state === 'waiting' && (
        <Note tone="warn" text="The last run is waiting for you, and the next one cannot start until it has ended.">
          {openLastRun}
        </Note>
      )}
      {hasUnsavedEdits && (
        <Note tone="muted" text="You have edits that are not saved. Runs do not use them yet.">
          {edit('Go on editing')}
        </Note>
      )}
    </>
  );
}
