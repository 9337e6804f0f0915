import { FolderPlus, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Folder, Task } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../app/Toast.tsx';
import { OutcomeNote } from '../changes/OutcomeNote.tsx';
import { call } from '../engine/connection.ts';
import { useLossCheck } from '../engine/useLossCheck.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog, DialogButtons } from '../ui/Dialog.tsx';
import { LossWarning } from '../ui/ImpactPreview.tsx';
import { Spinner } from '../ui/Spinner.tsx';
import { AccessToggle, FolderItem } from './FolderItem.tsx';
import { PickFolderButton } from './PickFolderButton.tsx';
import { RemoveFolderDialog } from './RemoveFolderDialog.tsx';

/** Confirms a new folder. Nothing is copied until the user has seen what would be copied. */
function AddFolder({ task, path, onClose }: { task: string; path: string; onClose(): void }): ReactElement {
  const [readOnly, setReadOnly] = useState(false);
  const { busy, error, run } = useMutation(toast);
  const { loss: warning, attempt } = useLossCheck();
  const connect = (): void =>
    run(() => attempt((yes) => call('folder/add', { task, path, readOnly, yes }).then(onClose)));
  const footer = (
    <>
      {busy && <Spinner />}
      <DialogButtons busy={busy} onClose={onClose} singleClick onClick={connect}>
        {warning ? 'Copy it there' : 'Connect'}
      </DialogButtons>
    </>
  );
  return (
    <Dialog title="Connect this folder?" wide footer={footer} onClose={onClose}>
      <p className="muted">Every task of this project gets a copy of it. Nothing has been copied yet.</p>
      <ul className="plain-list panel choices">
        <FolderItem
          folder={{ path, readOnly }}
          destination={{ task, next: { verb: 'connect', run: connect } }}
          controls={<AccessToggle readOnly={readOnly} onChange={setReadOnly} />}
        />
      </ul>
      {warning && <LossWarning message={warning} />}
      <ErrorNote error={error} />
    </Dialog>
  );
}

function ConnectedFolder({ task, folder, onRemove }: { task: string; folder: Folder; onRemove(): void }): ReactElement {
  const { busy, error, run } = useMutation(toast);
  const { name } = folder;
  const controls = (
    <>
      {busy && <Spinner />}
      <AccessToggle
        readOnly={folder.readOnly}
        onChange={(readOnly) => run(() => call('folder/access', { task, name, readOnly }))}
      />
      <Button variant="quiet" icon={Trash2} label={`Remove ${escapeLine(name)}`} onClick={onRemove} />
    </>
  );
  return (
    <FolderItem folder={folder} controls={controls}>
      <ErrorNote error={error} />
    </FolderItem>
  );
}

interface Removed {
  name: string;
  entry: string | undefined;
}

/** The folder was in these sandboxes a moment ago, so restoring it asks nothing about their machine. */
function RemovedNote({ removed: { name, entry }, onRestored }: { removed: Removed; onRestored(): void }): ReactElement {
  const { busy, error, run } = useMutation(toast);
  return (
    <>
      <OutcomeNote outcome={{ summary: `Removed ${escapeLine(name)}. Its changes are in the trash.`, held: [] }}>
        {busy && <Spinner />}
        {entry && (
          <Button
            className="small"
            singleClick
            disabled={busy}
            onClick={() => run(() => call('trash/restore', { id: entry, yes: true }).then(onRestored))}
          >
            Restore
          </Button>
        )}
      </OutcomeNote>
      <ErrorNote error={error} />
    </>
  );
}

interface Props {
  task: Task;
  /** The path of a dropped folder, which the dialog offers to connect as soon as it opens. */
  dropped?: string;
  onClose(): void;
}

export function FoldersDialog({ task, dropped, onClose }: Props): ReactElement {
  const [adding, setAdding] = useState(dropped ?? null);
  const [removing, setRemoving] = useState<Folder | null>(null);
  const [removed, setRemoved] = useState<Removed | null>(null);
  const footer = (
    <>
      <PickFolderButton icon={FolderPlus} start={task.folders.at(-1)?.path ?? null} onPick={setAdding}>
        Add folder…
      </PickFolderButton>
      <span className="grow" />
      <Button onClick={onClose}>Done</Button>
    </>
  );
  return (
    <>
      <Dialog title="Folders" wide footer={footer} onClose={onClose}>
        <p className="muted">
          {task.folders.length === 0
            ? 'This task has no folder. Add one to give the agent a copy of it.'
            : 'The agent works on copies of these. Adding or removing one holds for all tasks of the project. Read-write or read-only is for this task alone.'}
        </p>
        {removed && <RemovedNote key={removed.entry} removed={removed} onRestored={() => setRemoved(null)} />}
        {task.folders.length > 0 && (
          <ul className="plain-list panel choices">
            {task.folders.map((folder) => (
              <ConnectedFolder key={folder.path} task={task.id} folder={folder} onRemove={() => setRemoving(folder)} />
            ))}
          </ul>
        )}
      </Dialog>
      {adding && <AddFolder task={task.id} path={adding} onClose={() => setAdding(null)} />}
      {removing && (
        <RemoveFolderDialog
          task={task.id}
          folder={removing}
          onRemoved={(entry) => setRemoved({ name: removing.name, entry })}
          onClose={() => setRemoving(null)}
        />
      )}
    </>
  );
}
