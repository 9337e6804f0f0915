import { type ReactElement, useState } from 'react';
import type { Checkpoint } from '../../electron/protocol/changes.ts';
import { messageOf } from '../../electron/protocol/failure.ts';
import type { Handover } from '../../electron/protocol/handover.ts';
import type { Message, Task } from '../../electron/protocol/task.ts';
import { toast } from '../app/Toast.tsx';
import { setDraft, useView } from '../app/view.ts';
import { call } from '../engine/connection.ts';
import { attach, sendWithAttachments, transfer } from '../files/attachments.ts';
import { Confirm } from '../kit/Dialog.tsx';
import { readParts } from '../kit/download.ts';
import { count } from '../kit/words.ts';
import { Consequences, type Rewound } from './Rewind.tsx';

interface Props {
  task: Task;
  request: Message;
  /** The one before the request. */
  checkpoint: Checkpoint;
  files: readonly Handover[];
  onRewound(result: Rewound): void;
  onClose(): void;
}

/** Rewinds to before a request, and sends it again as edited, with the same attachments. */
export function Resend({ task, request, checkpoint, files, onRewound, onClose }: Props): ReactElement {
  const [text, setText] = useState(request.text);
  const attached = files.filter(({ owner }) => owner === request.id);

  async function resend(): Promise<void> {
    if (!text.trim()) throw new Error('The message is empty.');
    const copies: File[] = [];
    for (const { id, name } of attached)
      copies.push(new File([await readParts((offset) => call('file/read', { task: task.id, id, offset }))], name));
    const rewound = await call('checkpoint/rewind', { task: task.id, number: checkpoint.number });
    onRewound(rewound);
    attach(request.id, copies);
    try {
      if (rewound.held.length > 0) throw new Error('Some files could not go back, so the message has not been sent.');
      await sendWithAttachments(task.id, request.id, text);
    } catch (error) {
      // The request is gone from the chat by now, so it waits in the composer.
      setDraft(task.id, [text, useView.getState().drafts[task.id]].filter(Boolean).join('\n\n'));
      transfer(request.id, task.id);
      toast(messageOf(error));
    }
  }

  return (
    <Confirm title="Edit and resend" verb="Rewind and send" onConfirm={resend} onClose={onClose}>
      <textarea
        className="input"
        rows={5}
        aria-label="Edited request"
        data-initial
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      {attached.length > 0 && <p className="small muted">With its {count(attached.length, 'attachment')}.</p>}
      <Consequences task={task} checkpoint={checkpoint} />
    </Confirm>
  );
}
