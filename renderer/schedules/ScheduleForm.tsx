import { type ReactElement, type ReactNode, useId, useState } from 'react';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import type { Schedule, ScheduleInput } from '../../electron/protocol/schedules.ts';
import { MAX_TITLE_LENGTH } from '../../electron/protocol/settings.ts';
import { useFormDraft } from '../app/drafts.ts';
import { useDroppedFolders } from '../app/dropTarget.ts';
import { toast } from '../app/Toast.tsx';
import { useOverview } from '../engine/store.ts';
import { useIsMounted } from '../engine/useIsMounted.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { FolderRows, withFolder } from '../folders/NewTaskFolders.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { TextField } from '../ui/Field.tsx';
import { CeilingFields } from './CeilingFields.tsx';
import { readLimits, ScheduleDraft, toInput, toModelChoice } from './draft.ts';
import { showSchedule } from './navigation.ts';
import { RunChoices } from './RunChoices.tsx';
import { TimingFields } from './TimingFields.tsx';
import { WatchField } from './WatchField.tsx';

function Part({ title, children }: { title: string; children: ReactNode }): ReactElement {
  return (
    <section className="stack" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

function tryReadLimits(draft: ScheduleDraft): { limits?: ScheduleInput['limits']; problem?: string } {
  try {
    return { limits: readLimits(draft) };
  } catch (error) {
    return { problem: getErrorMessage(error) };
  }
}

interface Props {
  draftKey: string;
  initial: ScheduleDraft;
  /** The id of the schedule that is being edited. */
  id?: string;
  /** This is shown above the fields. */
  note?: ReactNode;
  onSave(input: ScheduleInput): Promise<Schedule>;
  onCancel(): void;
}

/** This is no `form` element, because the folders' rows and the dialogs contain forms of their own. */
export function ScheduleForm({ draftKey, initial, id, note, onSave, onCancel }: Props): ReactElement {
  const { value: draft, set, isEdited, discard, markSent } = useFormDraft(draftKey, ScheduleDraft, initial);
  const promptId = useId();
  const { limits, problem } = tryReadLimits(draft);
  const revision = useOverview(({ revisions }) => revisions.model);
  const preview = useQuery('schedule/preview', { id, limits, ...toModelChoice(draft) }, revision);
  const { busy, error, run } = useMutation(toast);
  // An error is about the draft with which saving failed, so it is hidden once that changes.
  const [tried, setTried] = useState('');
  const isMounted = useIsMounted();
  useDroppedFolders((paths) => set({ folders: paths.reduce(withFolder, draft.folders) }));

  async function save(): Promise<void> {
    setTried(JSON.stringify(draft));
    const saved = await onSave(toInput(draft));
    markSent();
    if (isMounted.current) showSchedule(saved.id);
  }

  function cancel(): void {
    discard();
    onCancel();
  }

  return (
    <>
      <div className="page">
        <div className="schedule-form setting stack loose">
          {note}
          <div className="stack">
            <h2>
              <label htmlFor={promptId}>What should each run do?</label>
            </h2>
            <textarea
              id={promptId}
              className="input"
              rows={4}
              placeholder="Summarise the new invoices in summary.md, with the sender, the amount and the due date of each."
              value={draft.prompt}
              onChange={(event) => set({ prompt: event.target.value })}
            />
          </div>
          <Part title="Folders">
            <ul className="plain-list panel choices">
              <FolderRows
                folders={draft.folders}
                isolation={draft.isolation}
                emptyHint="Without one, a run sees none of your files."
                onChange={(change) => set({ folders: change(draft.folders) })}
              />
            </ul>
          </Part>
          <Part title="When">
            <div className="panel padded stack">
              <TimingFields timing={draft.timing} onChange={(timing) => set({ timing })} />
              <WatchField draft={draft} onChange={set} />
            </div>
            <p className="small muted">
              Runs never overlap, so one that stops to ask you holds up the next. Changes that wait for your review do
              not.
            </p>
          </Part>
          <Part title="While you are away">
            <RunChoices draft={draft} preview={preview.data} onChange={set} />
          </Part>
          <Part title="Ceiling">
            <CeilingFields draft={draft} preview={preview.data} problem={problem ?? preview.error} onChange={set} />
          </Part>
          <TextField
            label="Name"
            placeholder="If you give none, the start of the request is used"
            maxLength={MAX_TITLE_LENGTH}
            value={draft.name}
            onChange={(name) => set({ name })}
          />
        </div>
      </div>
      <footer className="schedule-footer stack">
        <ErrorNote error={tried === JSON.stringify(draft) ? error : null} />
        <div className="row">
          <Button variant="primary" singleClick disabled={busy} onClick={() => run(save)}>
            Save schedule
          </Button>
          <Button singleClick disabled={busy} onClick={cancel}>
            {isEdited ? 'Discard' : 'Cancel'}
          </Button>
          {isEdited && <span className="clip small muted">Not saved yet. If you leave, this draft is kept.</span>}
        </div>
      </footer>
    </>
  );
}
