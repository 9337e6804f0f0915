import { MessageSquare, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { plural } from '../../../electron/protocol/format.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { useDraft } from '../../app/drafts.ts';
import { call } from '../../engine/connection.ts';
import { Button } from '../../ui/Button.tsx';
import { ConfirmDialog } from '../../ui/Dialog.tsx';
import { UntrustedLine } from '../../ui/UntrustedText.tsx';
import { leaveFullWindow } from '../showReview.ts';
import { updateReviewNotes } from '../state.ts';
import { editComment, formatCommentsMessage, getCommentText, useWrittenComments } from './comments.ts';

/** Shows how many review comments are unsent, and sends them all to the agent as one message. */
export function SendComments({ task }: { task: string }): ReactElement | null {
  const comments = useWrittenComments(task);
  const [open, setOpen] = useState(false);
  const note = useDraft(`${task}/comments-note`);
  if (comments.length === 0) {
    if (open) setOpen(false);
    return null;
  }

  async function send(): Promise<void> {
    await call('task/send', { task, prompt: formatCommentsMessage(comments, note.value) });
    const sent = new Map(comments.map((comment) => [comment.id, getCommentText(comment)]));
    updateReviewNotes(task, (notes) => ({
      comments: notes.comments.filter((each) => sent.get(each.id) !== getCommentText(each)),
    }));
    note.markSent();
    leaveFullWindow();
  }

  return (
    <footer className="comments-bar row">
      <MessageSquare className="muted" />
      <span className="clip grow">{plural(comments.length, 'comment')}</span>
      <Button onClick={() => setOpen(true)}>Send to the agent…</Button>
      {open && (
        <ConfirmDialog
          title={`Send ${plural(comments.length, 'comment')} to the agent`}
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
                    <UntrustedLine text={comment.name} />
                    {comment.place && `, ${escapeLine(comment.place)}`}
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
                {comment.quote && <UntrustedLine className="comment-quote muted" text={comment.quote} />}
                <p className="comment-text">{getCommentText(comment)}</p>
              </li>
            ))}
          </ul>
          <textarea
            className="input"
            aria-label="Anything else"
            placeholder="Anything else? (optional)"
            rows={2}
            value={note.value}
            onChange={(event) => note.set(event.target.value)}
          />
        </ConfirmDialog>
      )}
    </footer>
  );
}
