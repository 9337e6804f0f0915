import type { ReactElement } from 'react';
import { useShallow } from 'zustand/react/shallow';
import type { Action } from '../../electron/protocol/gate.ts';
import { getDraft, setDraft, useDrafts } from '../app/drafts.ts';
import { Button } from '../ui/Button.tsx';
import { getCardDraftKey, getCardDraftPrefix } from './DecisionButtons.tsx';

interface Props {
  task: string;
  /** The task's cards that still wait. */
  approvals: readonly Action[];
}

/** Shows what was typed on cards that have since been decided elsewhere or withdrawn. */
export function UnsentCardText({ task, approvals }: Props): ReactElement | undefined {
  const isOrphan = (key: string): boolean =>
    key.startsWith(getCardDraftPrefix(task)) &&
    !approvals.some((action) => `${key}/`.startsWith(`${getCardDraftKey(action)}/`));
  const orphans = useDrafts(
    useShallow((drafts) => Object.fromEntries(Object.entries(drafts).filter(([key, text]) => text && isOrphan(key)))),
  );
  const text = Object.values(orphans).join('\n\n');
  if (!text) return;

  function discard(): void {
    for (const key of Object.keys(orphans)) setDraft(key, '');
  }

  function moveToMessage(): void {
    setDraft(task, [getDraft(task), text].filter(Boolean).join('\n\n'));
    discard();
  }

  return (
    <div className="unsent-card-text stack small">
      <p className="muted">You typed this on a card that no longer waits. It was not sent.</p>
      <p className="clip">{text}</p>
      <div className="row wrap">
        <Button onClick={moveToMessage}>Move to your message</Button>
        <Button variant="quiet" onClick={discard}>
          Discard the text
        </Button>
      </div>
    </div>
  );
}
