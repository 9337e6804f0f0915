import { type ReactElement, useRef } from 'react';
import type { Action } from '../../electron/protocol/gate.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import type { Question } from '../../electron/protocol/plans-and-questions.ts';
import { escapeProse } from '../../electron/protocol/text/hidden-characters.ts';
import { useDraft } from '../app/drafts.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { useArmed } from '../ui/useArmed.ts';
import { CardSubject } from './CardSubject.tsx';
import { decideApproval, getCardDraftKey } from './DecisionButtons.tsx';

/** The body of a card that shows the agent's question. The answer is passed on as text and grants no permission. */
export function AnswerForm({ action, question }: { action: Action; question: Question }): ReactElement {
  const { value: text, set: setText } = useDraft(`${getCardDraftKey(action)}/answer`);
  const { busy, error, run } = useMutation();
  const buttons = useRef<HTMLDivElement>(null);
  const disabled = !useArmed(buttons, action.fingerprint) || busy;
  const answer = (reason: string) => (): void => run(() => decideApproval(action, { decision: 'approve', reason }));
  return (
    <>
      <CardSubject>
        <p className="as-typed">{escapeProse(question.question)}</p>
        {[...new Set(question.options)].map((option) => (
          <Button key={option} className="option" singleClick disabled={disabled} onClick={answer(option)}>
            {escapeProse(option)}
          </Button>
        ))}
      </CardSubject>
      <textarea
        className="input"
        rows={2}
        maxLength={LIMITS.reason}
        aria-label="Your answer"
        placeholder={question.options?.length ? 'Or write your own answer' : 'Your answer'}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <ErrorNote error={error} />
      <div ref={buttons} className="decision-buttons row wrap">
        {text.trim() && (
          <Button variant="primary" singleClick disabled={disabled} onClick={answer(text)}>
            Answer
          </Button>
        )}
        <Button singleClick disabled={disabled} onClick={answer('')}>
          Let the agent choose
        </Button>
      </div>
    </>
  );
}
