import { Cpu, Gauge, Square } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { getModeSummary } from '../../../electron/protocol/isolation.ts';
import { getModelName } from '../../../electron/protocol/models.ts';
import { MODES } from '../../../electron/protocol/modes.ts';
import { isWaitingQuestion, type PlanStep, PROPOSE_PLAN } from '../../../electron/protocol/plans-and-questions.ts';
import type { Task } from '../../../electron/protocol/task.ts';
import { formatServerLabel } from '../../../electron/protocol/usage.ts';
import { SignInButton } from '../../agents/SignIn.tsx';
import { TaskAgentButton } from '../../agents/TaskAgentButton.tsx';
import { clearSentText } from '../../app/drafts.ts';
import { toast } from '../../app/Toast.tsx';
import { call } from '../../engine/connection.ts';
import { useOverview } from '../../engine/store.ts';
import { useMutation } from '../../engine/useMutation.ts';
import { TaskEffortButton } from '../../models/EffortButton.tsx';
import { UsageButton } from '../../models/UsageButton.tsx';
import { ModeDialog } from '../../settings/ModeDialog.tsx';
import { ModelDialog } from '../../settings/ModelDialog.tsx';
import { Button } from '../../ui/Button.tsx';
import { Callout, ErrorNote } from '../../ui/Callout.tsx';
import { isTurnUnderWay } from '../isTurnUnderWay.ts';
import { Plan } from '../Plan.tsx';
import { PlanToggle } from './PlanToggle.tsx';
import { PromptBox } from './PromptBox.tsx';
import { sendMessage, whileSending } from './sendMessage.ts';

function getPlaceholder(task: Task, hasWaitingPlan: boolean, hasQuestion: boolean): string {
  if (hasQuestion) return 'Answer the agent’s question…';
  if (hasWaitingPlan && task.planning) return 'Accept the plan, or say what to change…';
  if (isTurnUnderWay(task) && !hasWaitingPlan) return 'Add a message for the agent to read next…';
  return task.planning ? 'Say what to plan. The agent can only read.' : 'Write here. @ for files, / for commands.';
}

export function Composer({ task, plan, onSent }: { task: Task; plan: PlanStep[]; onSent(): void }): ReactElement {
  const [dialog, setDialog] = useState<'mode' | 'model' | null>(null);
  const sending = useMutation(toast);
  const stopping = useMutation();
  const toggling = useMutation();
  const inTurn = isTurnUnderWay(task);
  const hasWaitingPlan = useOverview(({ approvals }) =>
    approvals.some((each) => each.task === task.id && each.tool === PROPOSE_PLAN),
  );
  const hasQuestion = useOverview(({ approvals }) =>
    approvals.some((each) => each.task === task.id && isWaitingQuestion(each)),
  );
  const mode = MODES[task.mode];
  const model = task.model ? getModelName(task.model) : 'Choose a model';
  const { server, agent } = task;
  const lacksServer = server !== null && server.state !== 'ready';
  const close = (): void => setDialog(null);

  async function send(prompt: string): Promise<void> {
    await sendMessage(task.id, task.id, prompt);
    clearSentText(task.id, prompt);
    onSent();
  }

  return (
    <div className="composer stack">
      <Plan steps={plan} />
      {lacksServer && (
        <Callout tone="warn">
          <div className="row">
            <p className="grow">
              This task's model server, at {server.url},{' '}
              {server.state === 'removed' ? 'has been removed' : 'now has another address'}. Nothing is sent until you
              choose one.
            </p>
            <Button onClick={() => setDialog('model')}>Choose a server</Button>
          </div>
        </Callout>
      )}
      <ErrorNote error={sending.error ?? stopping.error ?? toggling.error} />
      <PromptBox
        draftKey={task.id}
        label="Message"
        placeholder={getPlaceholder(task, hasWaitingPlan, hasQuestion)}
        verb="Send"
        scope={{ task: task.id }}
        warmUp={{ task: task.id }}
        onSubmit={(prompt) => sending.run(() => whileSending(task.id, () => send(prompt)))}
      >
        <Button
          variant="quiet"
          className="shrinks"
          icon={Gauge}
          aria-label={`Mode: ${mode.label}`}
          title={getModeSummary(task.mode, task.isolation, agent)}
          onClick={() => setDialog('mode')}
        >
          <span className="clip">{mode.label}</span>
        </Button>
        {!agent && (
          <PlanToggle
            planning={task.planning}
            onChange={(planning) => toggling.run(() => call('task/configure', { task: task.id, planning }))}
          />
        )}
        <span className="grow" />
        {inTurn && (
          <Button
            className="stop"
            icon={Square}
            disabled={stopping.busy}
            onClick={() => stopping.run(() => call('task/stop', { task: task.id }))}
          >
            Stop
          </Button>
        )}
      </PromptBox>
      <div className="model-line row wrap small">
        <div className="row">
          {agent && <TaskAgentButton agent={agent} />}
          {agent?.subscription ? (
            <SignInButton task={task.id} agent={agent} variant="quiet" />
          ) : (
            <>
              <Button
                variant="quiet"
                className="shrinks"
                icon={Cpu}
                label={`Model: ${model}`}
                onClick={() => setDialog('model')}
              >
                <span className="clip">{model}</span>
              </Button>
              {!agent && <TaskEffortButton task={task} />}
              <UsageButton task={task} />
            </>
          )}
        </div>
        {agent?.subscription && <p className="muted">Once you sign in, your token is in the sandbox.</p>}
        {server && !lacksServer && (
          <p className="clip muted" title={formatServerLabel(server)}>
            Sent to {formatServerLabel(server)}
          </p>
        )}
      </div>
      {dialog === 'mode' && (
        <ModeDialog
          current={task.mode}
          isolation={task.isolation}
          agent={agent}
          onChoose={(chosen) => call('task/configure', { task: task.id, mode: chosen })}
          onClose={close}
        />
      )}
      {dialog === 'model' && <ModelDialog current={task.model} task={task.id} agent={agent} onClose={close} />}
    </div>
  );
}
