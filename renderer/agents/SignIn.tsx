import { KeyRound } from 'lucide-react';
import type { ReactElement } from 'react';
import { getAgentLabel, isVendorAgent } from '../../electron/protocol/agents.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { openTerminal } from '../terminal/dock.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';

interface Props {
  task: string;
  agent: TaskAgent;
}

export function SignInButton({ task, agent, variant }: Props & { variant: 'primary' | 'quiet' }): ReactElement {
  // A custom agent can ask for a sign-in without a subscription. It gets a shell either way.
  const method = agent.subscription ? 'agent/signIn' : 'terminal/open';
  return (
    <Button variant={variant} icon={KeyRound} singleClick onClick={() => openTerminal(task, method)}>
      Sign in
    </Button>
  );
}

/** Offers the next steps after a turn has failed because the agent is not signed in. */
export function SignInSteps({ task, agent }: Props): ReactElement {
  const { busy, error, run } = useMutation();
  const label = getAgentLabel(agent.name);
  return (
    <section className="panel padded stack" aria-label="Sign in">
      <p>
        {isVendorAgent(agent.name)
          ? `A terminal opens with the sign-in of ${label}. Follow it to the end, and then retry.`
          : `A terminal opens in the sandbox. Run the sign-in command of ${label} there, and then retry.`}
      </p>
      <div className="row">
        <SignInButton task={task} agent={agent} variant="primary" />
        <Button singleClick disabled={busy} onClick={() => run(() => call('task/retry', { task }))}>
          Retry
        </Button>
      </div>
      <ErrorNote error={error} />
    </section>
  );
}
