import { Bot } from 'lucide-react';
import type { ReactElement } from 'react';
import { describeAgentRequest, findAskingAgent } from '../../electron/protocol/agent-cautions.ts';
import { getApplyChanges } from '../../electron/protocol/changes.ts';
import type { Action } from '../../electron/protocol/gate.ts';
import { hasFullAccess } from '../../electron/protocol/isolation.ts';
import { describeMcpCaution, describeNetworkCaution } from '../../electron/protocol/modes.ts';
import { parseProposedPlan, parseQuestion } from '../../electron/protocol/plans-and-questions.ts';
import { describeSearchCaution } from '../../electron/protocol/search-services.ts';
import { MAIN_AGENT, type TaskAgent } from '../../electron/protocol/task.ts';
import { escapeHidden, escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { ActionArguments } from '../actions/ActionArguments.tsx';
import { getActionLabels } from '../actions/describe.ts';
import { showTask } from '../app/view.ts';
import { ChangedPaths } from '../changes/PathList.tsx';
import { useTask } from '../engine/store.ts';
import { Callout } from '../ui/Callout.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { capitalise, formatTaskTitle } from '../ui/format.ts';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { AnswerForm } from './AnswerForm.tsx';
import { CardSubject } from './CardSubject.tsx';
import { DecisionButtons } from './DecisionButtons.tsx';
import { PlanForm } from './PlanForm.tsx';

const SHORT_FINGERPRINT = 8;

function useAskingAgent(action: Action): TaskAgent | null {
  return findAskingAgent(action, useTask(action.task)?.agent ?? null);
}

function VerdictReason({ action }: { action: Action }): ReactElement | null {
  const isFromAcpAgent = useAskingAgent(action) !== null;
  const reason = escapeHidden(action.verdict.reason);
  if (action.verdict.source === 'always') return <Callout tone="warn">{reason}</Callout>;
  // It is normal for changes to wait for a review, so that verdict needs no explanation.
  if (action.kind === 'apply' && action.verdict.source === 'mode') return null;
  // The mode's reason says that it asks before every such action, and an ACP agent cannot be held to that.
  if (isFromAcpAgent && action.verdict.source === 'mode') return null;
  return <p className="small muted">{reason}</p>;
}

function RequestDetails({ action }: { action: Action }): ReactElement {
  return (
    <>
      <VerdictReason action={action} />
      {action.kind === 'network' && <Callout tone="warn">{describeNetworkCaution(action)}</Callout>}
      {action.searchService && <Callout tone="warn">{describeSearchCaution(action.searchService)}</Callout>}
      {action.server && (
        <Callout tone={action.server.remote ? 'warn' : 'muted'}>
          {describeMcpCaution(action.server)} <UntrustedLine text={action.server.where} />
        </Callout>
      )}
      <CardSubject>
        {action.kind === 'apply' ? (
          <Disclosure summary="Files">
            <ChangedPaths changes={getApplyChanges(action)} />
          </Disclosure>
        ) : (
          <ActionArguments action={action} />
        )}
      </CardSubject>
      <DecisionButtons action={action} />
    </>
  );
}

function CardBody({ action }: { action: Action }): ReactElement {
  const [question, plan] = [parseQuestion(action), parseProposedPlan(action)];
  if (question) return <AnswerForm action={action} question={question} />;
  return plan ? <PlanForm action={action} plan={plan} /> : <RequestDetails action={action} />;
}

export function ApprovalCard({ action }: { action: Action }): ReactElement {
  const task = useTask(action.task);
  const { icon: Icon, request } = getActionLabels(action);
  const runsInSandbox =
    action.kind === 'tool' &&
    !parseQuestion(action) &&
    !parseProposedPlan(action) &&
    !action.server?.remote &&
    !action.searchService;
  const askingAgent = useAskingAgent(action);
  return (
    <article className="card stack" aria-label={request}>
      <header>
        <div className="row">
          <Icon className="accent" />
          <h3 className="grow">{request}</h3>
          <code
            className="muted"
            title={`The fingerprint of ${askingAgent ? 'this request' : 'exactly this action'}: ${action.fingerprint}`}
          >
            {action.fingerprint.slice(0, SHORT_FINGERPRINT)}
          </code>
        </div>
        <div className="card-origin row small muted">
          <button type="button" className="clip" title="Show this task" onClick={() => showTask(action.task)}>
            Task: {task ? formatTaskTitle(task) : action.task}
          </button>
          {action.agent !== MAIN_AGENT && (
            <span className="tag row">
              <Bot />
              <span className="clip">{capitalise(escapeLine(action.agentName))}</span>
            </span>
          )}
        </div>
      </header>
      {hasFullAccess(task?.isolation) && runsInSandbox && (
        <Callout tone="bad">This task has full access: this runs as you, on your computer.</Callout>
      )}
      {askingAgent && <p className="small muted">{describeAgentRequest(askingAgent)}</p>}
      <CardBody action={action} />
    </article>
  );
}
