import { type ReactElement, useRef, useState } from 'react';
import type { Action } from '../../electron/protocol/gate.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import type { Question } from '../../electron/protocol/talk.ts';
import { visibleProse } from '../../electron/protocol/visible.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { useArmed } from '../kit/useArmed.ts';
import { decide } from './Decision.tsx';

/** The body of a card that shows the agent's question. The answer is passed on as text and grants no permission. */
export function Answer({ action, asked }: { action: Action; asked: Question }): ReactElement {
  const [text, setText] = useState('');
  const { busy, error, run } = useAttempt();
  const buttons = useRef<HTMLDivElement>(null);
  const held = !useArmed(buttons, action.fingerprint) || busy;
  const answer = (reason: string) => (): void => run(() => decide(action, { decision: 'approve', reason }));
  return (
    <>
      <p className="as-typed">{visibleProse(asked.question)}</p>
      {[...new Set(asked.options)].map((option) => (
        <Button key={option} className="option" decisive disabled={held} onClick={answer(option)}>
          {visibleProse(option)}
        </Button>
      ))}
      <textarea
        className="input"
        rows={2}
        maxLength={LIMITS.reason}
        aria-label="Your answer"
        placeholder={asked.options?.length ? 'Or write your own answer' : 'Your answer'}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <Trouble error={error} />
      <div ref={buttons} className="decision-buttons row wrap">
        {text.trim() && (
          <Button look="primary" decisive disabled={held} onClick={answer(text)}>
            Answer
          </Button>
        )}
        <Button decisive disabled={held} onClick={answer('')}>
          Let the agent choose
        </Button>
      </div>
    </>
  );
}
