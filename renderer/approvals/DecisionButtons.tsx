import { type ReactElement, useEffect, useRef, useState } from 'react';
import { failedWith } from '../../electron/protocol/failure.ts';
import { plural } from '../../electron/protocol/format.ts';
import type { Action, RuleScope } from '../../electron/protocol/gate.ts';
import { LIMITS } from '../../electron/protocol/limits.ts';
import type { Params } from '../../electron/protocol/methods.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { discardDrafts, useDraft } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { showReview } from '../changes/showReview.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { RULE_KIND_LABELS, SCOPE_DESCRIPTIONS } from '../rules/labels.ts';
import { type CardScopes, useCardScopes } from '../rules/useCardScopes.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Segmented } from '../ui/Field.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { useArmed } from '../ui/useArmed.ts';

type Answer = Omit<Params<'approval/decide'>, 'id' | 'fingerprint'>;
type Step = 'choose' | 'reject' | 'always';

export function getCardDraftPrefix(task: string): string {
  return `${task}/card/`;
}

/** An offer to apply is replaced whenever the changes move on, so what is typed on it belongs to its task. */
export function getCardDraftKey({ task, id, kind }: Action): string {
  return getCardDraftPrefix(task) + (kind === 'apply' ? kind : id);
}

export async function decideApproval(action: Action, answer: Answer): Promise<void> {
  const { id, fingerprint } = action;
  try {
    await call('approval/decide', { id, fingerprint, ...answer });
    discardDrafts(getCardDraftKey(action));
  } catch (error) {
    // The card has disappeared by now, so the message goes in a toast.
    if (failedWith(error, 'already_decided')) toast(escapeHidden(error.message));
    else throw error;
  }
}

interface OfferProps {
  action: Action;
  scope: RuleScope;
  scopes: CardScopes['labels'];
  onScope(scope: RuleScope): void;
}

function RuleList({ offers }: Pick<Action, 'offers'>): ReactElement {
  return (
    <ul className="plain-list stack">
      {offers.map(({ kind, pattern, description }) => (
        <li key={`${kind} ${pattern}`} className="offer">
          <span className="tag good">Allow {RULE_KIND_LABELS[kind].toLowerCase()}</span>{' '}
          <UntrustedLine text={pattern} />
          <p className="small muted">{escapeHidden(description)}</p>
        </li>
      ))}
    </ul>
  );
}

/** The card lists its hosts already, and may have a hundred, so their rules share one sentence. */
function HostRules({ offers }: Pick<Action, 'offers'>): ReactElement {
  return (
    <div className="offer">
      <span className="tag good">Allow {plural(offers.length, 'host')}</span>
      <p className="small muted">Connect to each host and port that this card lists, and send it anything</p>
    </div>
  );
}

function RuleOffers({ action, scope, scopes, onScope }: OfferProps): ReactElement {
  const several = action.offers.length > 1;
  return (
    <>
      <strong>Approve this, and add {several ? 'these rules' : 'this rule'}</strong>
      {several && action.kind === 'network' ? (
        <HostRules offers={action.offers} />
      ) : (
        <RuleList offers={action.offers} />
      )}
      <Segmented
        label="Where it holds"
        value={scope}
        options={scopes as Record<RuleScope, string>}
        onChange={onScope}
      />
      <p className="small muted">
        {SCOPE_DESCRIPTIONS[scope]}, until you revoke {several ? 'them' : 'it'} on the Rules page.
      </p>
    </>
  );
}

/**
 * The buttons of an approval card. Changes can be applied only in the Changes pane, beside their diffs, so the card of
 * an apply links to that pane and has no Approve button.
 */
export function DecisionButtons({ action }: { action: Action }): ReactElement {
  const { value: reason, set: setReason } = useDraft(`${getCardDraftKey(action)}/reason`);
  const [chosenStep, setStep] = useState<Step | null>(null);
  const [firstStep] = useState<Step>(reason ? 'reject' : 'choose');
  const step = chosenStep ?? firstStep;
  const scopes = useCardScopes(action.task);
  const [picked, setScope] = useState<RuleScope | null>(null);
  const scope = picked && picked in scopes.labels ? picked : scopes.usual;
  const { busy, error, run } = useMutation();
  const form = useRef<HTMLDivElement>(null);
  const buttons = useRef<HTMLDivElement>(null);
  const armed = useArmed(buttons, `${action.fingerprint} ${step}`);
  const guarded = { singleClick: true, disabled: !armed || busy };
  const answer = (given: Answer) => (): void => run(() => decideApproval(action, given));

  // Moving the focus is safe here, because only the user's own click chooses a step.
  useEffect(() => {
    if (chosenStep === null || chosenStep === 'choose') return;
    form.current?.querySelector<HTMLElement>('textarea, input:checked')?.focus();
    buttons.current?.scrollIntoView({ block: 'nearest' });
  }, [chosenStep]);

  return (
    <div ref={form} className={`decision stack ${step}`}>
      {step === 'always' && <RuleOffers action={action} scope={scope} scopes={scopes.labels} onScope={setScope} />}
      {step === 'reject' && (
        <textarea
          className="input"
          rows={2}
          maxLength={LIMITS.reason}
          aria-label="Reason"
          placeholder="Tell the agent why, or what to do instead (optional)"
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
      )}
      <ErrorNote error={error} />
      <div ref={buttons} className="decision-buttons row wrap">
        {step === 'choose' && (
          <>
            {action.kind === 'apply' ? (
              <Button onClick={() => showReview(action.task)}>Review changes</Button>
            ) : (
              <Button variant="primary" {...guarded} onClick={answer({ decision: 'approve' })}>
                Approve
              </Button>
            )}
            {action.offers.length > 0 && (
              <Button {...guarded} onClick={() => setStep('always')}>
                Always allow…
              </Button>
            )}
            <Button {...guarded} onClick={() => setStep('reject')}>
              Reject…
            </Button>
          </>
        )}
        {step === 'always' && (
          <Button variant="primary" {...guarded} onClick={answer({ decision: 'approve', always: scope })}>
            Approve and always allow
          </Button>
        )}
        {step === 'reject' && (
          <Button
            variant="danger"
            {...guarded}
            onClick={answer({ decision: 'reject', reason: reason.trim() || undefined })}
          >
            Reject
          </Button>
        )}
        {step !== 'choose' && <Button onClick={() => setStep('choose')}>Back</Button>}
      </div>
    </div>
  );
}
