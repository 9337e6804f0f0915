import { type ReactElement, useState } from 'react';
import { flushSync } from 'react-dom';
import type { Checkpoint } from '../../../electron/protocol/changes.ts';
import { getErrorMessage } from '../../../electron/protocol/failure.ts';
import { plural } from '../../../electron/protocol/format.ts';
import type { Message, Task } from '../../../electron/protocol/task.ts';
import type { TaskFile } from '../../../electron/protocol/task-files.ts';
import { getDraft, setDraft, useDraft } from '../../app/drafts.ts';
import { toast } from '../../app/Toast.tsx';
import { call } from '../../engine/connection.ts';
import { attachFiles } from '../../files/attachments.ts';
import { Button } from '../../ui/Button.tsx';
import { ConfirmDialog } from '../../ui/Dialog.tsx';
import { readParts } from '../../ui/download.ts';
import { sendWithFiles } from '../composer/sendMessage.ts';
import { moveToCheckpoint, type RewindResult } from './moveToCheckpoint.ts';
import { RewindConsequences } from './Rewind.tsx';

interface Props {
  task: Task;
  request: Message;
  /** The checkpoint just before the request. */
  checkpoint: Checkpoint;
  files: readonly TaskFile[];
  onMoved(result: RewindResult): void;
  onClose(): void;
}

/** Rewinds to before a request, and sends it again as edited, with the same attachments. */
export function ResendDialog({ task, request, checkpoint, files, onMoved, onClose }: Props): ReactElement {
  const draft = useDraft(`${task.id}/rewrite/${request.id}`, request.text);
  const text = draft.value;
  // Once the message is being sent, the dialog can no longer be cancelled.
  const [sending, setSending] = useState(false);
  const attached = files.filter(({ owner }) => owner === request.id);

  async function resend(cancelled: AbortSignal): Promise<void> {
    if (!text.trim()) throw new Error('The message is empty.');
    const copies: File[] = [];
    for (const { id, name } of attached)
      copies.push(new File([await readParts((offset) => call('file/read', { task: task.id, id, offset }))], name));
    if (cancelled.aborted) return;
    const rewound = await moveToCheckpoint(task, checkpoint.number, 'back', cancelled);
    onMoved(rewound);
    if (rewound.direction === 'cancelled') return;
    flushSync(() => setSending(true));
    try {
      if (rewound.held.length > 0) throw new Error('Some files could not go back, so the message has not been sent.');
      await sendWithFiles(task.id, text, copies);
    } catch (error) {
      // The rewind has removed the request from the chat, so its text and files move to the composer.
      setDraft(task.id, [text, getDraft(task.id)].filter(Boolean).join('\n\n'));
      attachFiles(task.id, copies);
      toast(getErrorMessage(error));
    }
    draft.discard();
  }

  return (
    <ConfirmDialog
      title="Edit and resend"
      verb="Rewind and send"
      variant="primary"
      cancellable={!sending}
      onConfirm={resend}
      onClose={onClose}
    >
      <textarea
        className="input"
        rows={5}
        aria-label="Edited request"
        data-initial
        value={text}
        onChange={(event) => draft.set(event.target.value)}
      />
      {draft.isEdited && (
        <div>
          <Button className="small" onClick={draft.discard}>
            Discard my edit
          </Button>
        </div>
      )}
      {attached.length > 0 && <p className="small muted">With its {plural(attached.length, 'attachment')}.</p>}
      <RewindConsequences task={task} checkpoint={checkpoint} />
    </ConfirmDialog>
  );
}
