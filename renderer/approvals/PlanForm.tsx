import { type ReactElement, useRef, useState } from 'react';
import type { Action } from '../../electron/protocol/gate.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import { MODES } from '../../electron/protocol/modes.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { useDraft } from '../app/drafts.ts';
import { useTask } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog, DialogButtons } from '../ui/Dialog.tsx';
import { useArmed } from '../ui/useArmed.ts';
import { CardSubject } from './CardSubject.tsx';
import { decideApproval, getCardDraftKey } from './DecisionButtons.tsx';

interface Props {
  action: Action;
  plan: string;
}

function EditPlanDialog({ action, plan, onClose }: Props & { onClose(): void }): ReactElement {
  const draft = useDraft(getCardDraftKey(action), plan);
  const text = draft.value;
  const { busy, error, run } = useMutation();

  async function accept(): Promise<void> {
    await decideApproval(action, { decision: 'approve', plan: text === plan ? undefined : text });
  }

  const footer = (
    <DialogButtons busy={busy} disabled={!text.trim()} onClose={onClose} onClick={() => run(accept)}>
      Accept this version
    </DialogButtons>
  );
  return (
    <Dialog title="Edit the plan" wide footer={footer} onClose={onClose}>
      <textarea
        className="input"
        rows={16}
        maxLength={LIMITS.plan}
        aria-label="Plan"
        data-initial
        value={text}
        onChange={(event) => draft.set(event.target.value)}
      />
      <ErrorNote error={error} />
    </Dialog>
  );
}

/**
 * The body of a card that shows the agent's plan. An accepted plan counts as the user's own request, so it is shown as
 * plain text: Markdown could hide a part of it.
 */
export function PlanForm({ action, plan }: Props): ReactElement {
  const task = useTask(action.task);
  const hasEdits = useDraft(getCardDraftKey(action), plan).isEdited;
  const { value: feedback, set: setFeedback } = useDraft(`${getCardDraftKey(action)}/feedback`);
  const [chosenStep, setStep] = useState<'choose' | 'edit' | 'feedback' | null>(null);
  const [firstStep] = useState(feedback ? 'feedback' : 'choose');
  const step = chosenStep ?? firstStep;
  const { busy, error, run } = useMutation();
  const buttons = useRef<HTMLDivElement>(null);
  const disabled = !useArmed(buttons, `${action.fingerprint} ${step}`) || busy;
  const reject = (): void => run(() => decideApproval(action, { decision: 'reject', reason: feedback }));

  return (
    <>
      <CardSubject>
        <p className="as-typed">{escapeHidden(plan)}</p>
      </CardSubject>
      {task && (
        <p className="small muted">
          Once you accept, the agent carries this out in the mode "{MODES[task.mode].label}".
        </p>
      )}
      {step === 'feedback' && (
        <textarea
          className="input"
          rows={3}
          maxLength={LIMITS.reason}
          aria-label="Feedback"
          placeholder="What should change?"
          // biome-ignore lint/a11y/noAutofocus: only the user's own click moves the focus here
          autoFocus={chosenStep !== null}
          value={feedback}
          onChange={(event) => setFeedback(event.target.value)}
        />
      )}
      <ErrorNote error={error} />
      <div ref={buttons} className="decision-buttons row wrap">
        {step === 'feedback' ? (
          <>
            <Button variant={feedback.trim() ? 'primary' : 'danger'} singleClick disabled={disabled} onClick={reject}>
              {feedback.trim() ? 'Send back' : 'Discard the plan'}
            </Button>
            <Button onClick={() => setStep('choose')}>Back</Button>
          </>
        ) : (
          <>
            <Button
              variant="primary"
              singleClick
              disabled={disabled}
              onClick={() => run(() => decideApproval(action, { decision: 'approve' }))}
            >
              {hasEdits ? 'Accept without my edits' : 'Accept'}
            </Button>
            <Button onClick={() => setStep('edit')}>Edit…</Button>
            <Button onClick={() => setStep('feedback')}>Send back…</Button>
          </>
        )}
      </div>
      {step === 'edit' && <EditPlanDialog action={action} plan={plan} onClose={() => setStep('choose')} />}
    </>
  );
}
