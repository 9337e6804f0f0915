import { MessageSquare, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { visibleLine } from '../../../electron/protocol/visible.ts';
import { call } from '../../engine/connection.ts';
import { Button } from '../../kit/Button.tsx';
import { Confirm } from '../../kit/Dialog.tsx';
import { Name } from '../../kit/Exact.tsx';
import { count } from '../../kit/words.ts';
import { leaveWholeWindow } from '../showReview.ts';
import { changeNotes, useNotes } from '../state.ts';
import { editComment, messageOf, wordsOf, written } from './comments.ts';

/** Shows how many review comments are unsent, and sends them all to the agent as one message. */
export function SendComments({ task }: { task: string }): ReactElement | null {
  const comments = written(useNotes(task, (notes) => notes.comments));
  const [open, setOpen] = useState(false);
  const [note, setNote] = useState('');
  if (comments.length === 0) {
    if (open) setOpen(false);
    return null;
  }

  async function send(): Promise<void> {
    await call('task/send', { task, prompt: messageOf(comments, note) });
    changeNotes(task, (notes) => ({ comments: notes.comments.filter((each) => !comments.includes(each)) }));
    setNote('');
    leaveWholeWindow();
  }

  return (
    <footer className="comments-bar row">
      <MessageSquare className="muted" />
      <span className="clip grow">{count(comments.length, 'comment')}</span>
      <Button onClick={() => setOpen(true)}>Send to the agent…</Button>
      {open && (
        <Confirm
          title={`Send ${count(comments.length, 'comment')} to the agent`}
          verb="Send"
          variant="primary"
          onConfirm={send}
          onClose={() => setOpen(false)}
        >
          <p className="muted">They go as one message, each with the text that it is about. Nothing is applied.</p>
          <ul className="plain-list stack">
            {comments.map((comment) => (
              <li key={comment.id} className="comment">
                <div className="row small muted">
                  <span className="grow">
                    <Name text={comment.name} />
                    {comment.place && `, ${visibleLine(comment.place)}`}
                  </span>
                  <Button
                    variant="quiet"
                    className="small"
                    icon={Trash2}
                    label="Delete this comment"
                    singleClick
                    onClick={() => editComment(task, comment.id, { text: '', draft: null })}
                  />
                </div>
                {comment.quote && <Name className="comment-quote muted" text={comment.quote} />}
                <p className="comment-text">{wordsOf(comment)}</p>
              </li>
            ))}
          </ul>
          <textarea
            className="input"
            aria-label="Anything else"
            placeholder="Anything else? (optional)"
            rows={2}
            value={note}
            onChange={(event) => setNote(event.target.value)}
          />
        </Confirm>
      )}
    </footer>
  );
}
