import './agents.css';
import { type ReactElement, useId, useState } from 'react';
import { BUILT_IN_AGENT, getAgentLabel, isVendorAgent, VENDOR_AGENT_NAMES } from '../../electron/protocol/agents.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { showSettings } from '../app/view.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog, DialogButtons } from '../ui/Dialog.tsx';
import { Segmented } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';
import { AgentFacts } from './AgentFacts.tsx';
import { useAgents } from './useAgents.ts';
import { BUILT_IN_AGENT_LABEL, describeUsableModels } from './wording.ts';

const ACCESS_LABELS = { key: 'API key or local model', subscription: 'Subscription' };

function describeAccess({ name, subscription }: TaskAgent): string {
  if (subscription) return 'You sign in once the task has started. The agent chooses its own model.';
  return isVendorAgent(name)
    ? describeUsableModels(name)
    : 'It is offered the model that you choose for the task, if you choose one.';
}

interface Props {
  current: TaskAgent | null;
  /** The agent will work while the user is away, so nobody could sign in to a subscription. */
  isUnattended?: boolean;
  onChoose(agent: TaskAgent | null): void;
  onClose(): void;
}

export function AgentDialog({ current, isUnattended, onChoose, onClose }: Props): ReactElement {
  const formId = useId();
  const { data: agents, error } = useAgents();
  const [picked, setPicked] = useState(current?.name ?? BUILT_IN_AGENT);
  const [subscription, setSubscription] = useState(current?.subscription ?? false);
  const names = [BUILT_IN_AGENT, ...VENDOR_AGENT_NAMES, ...(agents?.custom.map((each) => each.name) ?? [])];
  const name = agents && !names.includes(picked) ? BUILT_IN_AGENT : picked;
  const agent = name === BUILT_IN_AGENT ? null : { name, subscription };

  function submit(): void {
    onChoose(agent);
    onClose();
  }

  const footer = (
    <>
      <Button variant="quiet" onClick={() => showSettings('agents')}>
        Add another agent…
      </Button>
      <span className="grow" />
      <DialogButtons busy={false} onClose={onClose} type="submit" form={formId}>
        Use this agent
      </DialogButtons>
    </>
  );
  return (
    <Dialog title="Choose an agent" wide footer={footer} onClose={onClose}>
      <Form id={formId} className="agent-form" onSubmit={submit}>
        <fieldset className="agent-options" aria-label="Agent">
          {names.map((each) => (
            <label key={each} className="row">
              <input
                type="radio"
                name={formId}
                checked={each === name}
                data-initial={each === name || undefined}
                onChange={() => setPicked(each)}
              />
              <span className="clip">{each === BUILT_IN_AGENT ? "Guesthouse's own" : getAgentLabel(each)}</span>
            </label>
          ))}
        </fieldset>
        <div className="stack grow">
          {agent ? (
            <>
              {!isUnattended && (
                <Segmented
                  label="How it reaches a model"
                  value={subscription ? 'subscription' : 'key'}
                  options={ACCESS_LABELS}
                  onChange={(access) => setSubscription(access === 'subscription')}
                />
              )}
              <p className="small muted">{describeAccess(agent)}</p>
              <AgentFacts agent={agent} agents={agents} />
            </>
          ) : (
            <>
              <p>
                {BUILT_IN_AGENT_LABEL} works with any model, and needs no download. Your mode and rules decide each of
                its commands and edits before it runs.
              </p>
              <p className="muted">
                If you already use another agent{!isUnattended && ', or pay for its subscription'}, choose it here. It
                works in the same sandbox, and you review its changes in the same way.
              </p>
            </>
          )}
        </div>
      </Form>
      <ErrorNote error={error} />
    </Dialog>
  );
}
