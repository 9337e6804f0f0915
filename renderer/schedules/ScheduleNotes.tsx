import { type ReactElement, type ReactNode, useState } from 'react';
import type { Schedule } from '../../electron/protocol/schedules.ts';
import { toTaskAgent } from '../../electron/protocol/schedules.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { useDrafts } from '../app/drafts.ts';
import { showTask } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { Button } from '../ui/Button.tsx';
import { Callout } from '../ui/Callout.tsx';
import { getEditKey, toDraft, toInput } from './draft.ts';
import { editSchedule } from './navigation.ts';
import { ScheduleModelDialog } from './ScheduleModel.tsx';
import { describeObstacle } from './wording.ts';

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
  const { id, pause, obstacle, lastRun } = schedule;
  const hasUnsavedEdits = useDrafts((drafts) => drafts[getEditKey(id)] !== undefined);
  const [isChoosingModel, setIsChoosingModel] = useState(false);
  const lastTask = lastRun?.task;
  const openLastRun = lastTask && <Button onClick={() => showTask(lastTask)}>Open the last run</Button>;
  const edit = (words: string): ReactElement => <Button onClick={() => editSchedule(id)}>{words}</Button>;
  return (
    <>
      {obstacle && (
        <Note tone="warn" text={describeObstacle(obstacle)}>
          {obstacle.code.startsWith('model') ? (
            <Button onClick={() => setIsChoosingModel(true)}>Choose a model…</Button>
          ) : (
            edit('Edit the schedule')
          )}
        </Note>
      )}
      {isChoosingModel && (
        <ScheduleModelDialog
          preview={schedule}
          agent={toTaskAgent(schedule.agent)}
          onChoose={(choice) => call('schedule/change', { ...toInput({ ...toDraft(schedule), ...choice }), id })}
          onClose={() => setIsChoosingModel(false)}
        />
      )}
      {pause?.by === 'restore' && <Note tone="warn" text={pause.message} />}
      {pause?.by === 'folder' && (
        <Note tone="warn" text={pause.message}>
          {edit('Edit the schedule')}
        </Note>
      )}
      {pause?.by === 'failures' && (
        <Note tone="warn" text={`${pause.message}\nOnce that is put right, press Resume.`}>
          {!obstacle && (openLastRun || edit('Edit the schedule'))}
        </Note>
      )}
      {lastRun?.state === 'waiting' && (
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
