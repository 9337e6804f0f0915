import './schedules.css';
import { CalendarX } from 'lucide-react';
import type { ReactElement } from 'react';
import { showTask, useView } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { useQuery } from '../engine/useQuery.ts';
import { ErrorNote } from '../ui/Callout.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { getEditKey, NEW_SCHEDULE_KEY, toDraft } from './draft.ts';
import { showSchedule, showSchedules } from './navigation.ts';
import { ScheduleBar } from './ScheduleBar.tsx';
import { ScheduleDetails } from './ScheduleDetails.tsx';
import { ScheduleForm } from './ScheduleForm.tsx';
import { ScheduleList } from './ScheduleList.tsx';
import { TaskOrigin } from './TaskOrigin.tsx';
import { useSchedules } from './useSchedules.ts';
import { formatScheduleName } from './wording.ts';

const BLANK = toDraft({ prompt: '', folders: [] });

/** `from` is the id of the task to repeat. */
function NewSchedule({ from }: { from: string | undefined }): ReactElement {
  const { data, error } = useQuery('schedule/draft', from ? { task: from } : null);
  const initial = from ? data && toDraft(data) : BLANK;
  return (
    <>
      <ScheduleBar title={from ? 'Repeat this on a schedule' : 'New schedule'} />
      {initial ? (
        <ScheduleForm
          draftKey={from ? `${from}/schedule` : NEW_SCHEDULE_KEY}
          initial={initial}
          note={from && <TaskOrigin id={from} />}
          onSave={(input) => call('schedule/add', { ...input, from })}
          onCancel={() => (from ? showTask(from) : showSchedules())}
        />
      ) : (
        <div className="page">
          <ErrorNote error={error} />
        </div>
      )}
    </>
  );
}

function OneSchedule({ id, isEditing }: { id: string; isEditing: boolean }): ReactElement {
  const { data, error } = useSchedules();
  const schedule = data?.find((each) => each.id === id);
  if (!schedule) {
    return (
      <>
        <ScheduleBar title="Schedule" />
        <div className="page">
          <ErrorNote error={error} />
          {data && (
            <EmptyState icon={CalendarX} title="This schedule has been removed">
              The tasks of its runs stay in the task list.
            </EmptyState>
          )}
        </div>
      </>
    );
  }
  if (!isEditing) return <ScheduleDetails schedule={schedule} />;
  return (
    <>
      <ScheduleBar title={`Edit “${formatScheduleName(schedule)}”`} />
      <ScheduleForm
        draftKey={getEditKey(id)}
        initial={toDraft(schedule)}
        onSave={(input) => call('schedule/change', { ...input, id })}
        id={id}
        onCancel={() => showSchedule(id)}
      />
    </>
  );
}

export function SchedulesPage(): ReactElement {
  const place = useView((view) => view.schedules);
  if (place.kind === 'list') return <ScheduleList />;
  if (place.kind === 'new') return <NewSchedule key={place.from} from={place.from} />;
  return <OneSchedule key={place.id} id={place.id} isEditing={place.kind === 'edit'} />;
}
