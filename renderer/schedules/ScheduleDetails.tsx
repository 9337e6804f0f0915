import { Pencil, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Schedule } from '../../electron/protocol/schedules.ts';
import { discardDrafts } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { AddRule } from '../rules/AddRule.tsx';
import { PermissionList } from '../rules/PermissionList.tsx';
import { usePermissions } from '../rules/usePermissions.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { CodeBox } from '../ui/CodeBox.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { getEditKey } from './draft.ts';
import { editSchedule, showSchedules } from './navigation.ts';
import { RunList } from './RunList.tsx';
import { ScheduleBar } from './ScheduleBar.tsx';
import { ScheduleControls } from './ScheduleControls.tsx';
import { Fact, ScheduleFacts } from './ScheduleFacts.tsx';
import { ScheduleNotes } from './ScheduleNotes.tsx';
import { describeNextRun, formatScheduleName } from './wording.ts';

function ScheduleRules({ id }: { id: string }): ReactElement {
  const { data, error } = usePermissions();
  const revision = useOverview(({ revisions }) => revisions.rules);
  const rules = useQuery('rule/list', {}, revision).data?.filter(({ schedule }) => schedule === id);
  const permissions = data?.filter((permission) => rules?.some((rule) => rule.id === permission.id)) ?? [];
  return (
    <section className="stack" aria-label="Rules of this schedule">
      <h2>Rules of this schedule</h2>
      <p className="muted">
        These hold for each of its runs, beside the rules of its project and those that hold everywhere. When a run asks
        you, “Always allow” can add one.
      </p>
      <ErrorNote error={error} />
      {permissions.length > 0 && (
        <div className="panel">
          <PermissionList label="Rules" permissions={permissions} />
        </div>
      )}
      <AddRule schedule={id} />
    </section>
  );
}

function RemoveScheduleDialog({ id, onClose }: { id: string; onClose(): void }): ReactElement {
  async function remove(): Promise<void> {
    await call('schedule/remove', { id });
    discardDrafts(getEditKey(id));
    showSchedules();
  }
  return (
    <ConfirmDialog title="Remove this schedule?" verb="Remove" onConfirm={remove} onClose={onClose}>
      <p>It starts no more runs, and cannot be brought back. To stop it only for a while, pause it.</p>
      <p>
        The tasks of its runs stay, with what waits for you in them. Its allow rules end, and your folders do not
        change.
      </p>
    </ConfirmDialog>
  );
}

export function ScheduleDetails({ schedule }: { schedule: Schedule }): ReactElement {
  const { id, prompt, times, pause } = schedule;
  const mutation = useMutation(toast);
  const [isRemoving, setIsRemoving] = useState(false);
  return (
    <>
      <ScheduleBar title={formatScheduleName(schedule)}>
        {pause && <span className="tag warn">Paused</span>}
      </ScheduleBar>
      <div className="page">
        <div className="setting stack loose">
          <div className="row wrap">
            <ScheduleControls schedule={schedule} mutation={mutation} />
            <Button icon={Pencil} onClick={() => editSchedule(id)}>
              Edit
            </Button>
            <Button icon={Trash2} onClick={() => setIsRemoving(true)}>
              Remove…
            </Button>
          </div>
          <ErrorNote error={mutation.error} />
          <ScheduleNotes schedule={schedule} />
          <section className="panel padded stack" aria-label="What it does">
            <CodeBox label="Request of each run" text={prompt} />
            <ScheduleFacts terms={schedule}>
              {times && (
                <Fact name="When">
                  {times.words} <span className="small muted">({times.zone})</span>
                </Fact>
              )}
              <Fact name="Next run">{describeNextRun(schedule)}</Fact>
            </ScheduleFacts>
          </section>
          <RunList schedule={schedule} />
          <ScheduleRules id={id} />
        </div>
      </div>
      {isRemoving && <RemoveScheduleDialog id={id} onClose={() => setIsRemoving(false)} />}
    </>
  );
}
