import { Bot, Cpu, type LucideIcon } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import { getAgentLabel } from '../../electron/protocol/agents.ts';
import { getModelName, getProvider, type ModelSettings } from '../../electron/protocol/models.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { BUILT_IN_AGENT_LABEL } from '../agents/wording.ts';
import { Button } from '../ui/Button.tsx';

interface ChoiceProps {
  icon: LucideIcon;
  noun: string;
  /** This is null until the user has chosen. */
  value: string | null;
  onChoose(): void;
  children: ReactNode;
}

export function Choice({ icon: Icon, noun, value, onChoose, children }: ChoiceProps): ReactElement {
  const verb = value === null ? 'Choose' : 'Change';
  return (
    <li className="row">
      <Icon className={value === null ? 'muted' : 'accent'} />
      <div className="grow">
        <strong>{value ?? `No ${noun} yet`}</strong>
        <p className="small muted">{children}</p>
      </div>
      <Button aria-label={`${verb} ${noun}`} onClick={onChoose}>
        {verb}…
      </Button>
    </li>
  );
}

function describeDataDestination(settings: ModelSettings | null): string {
  const provider = getProvider(settings?.model ?? null);
  if (!settings || !provider) return 'Bring a key or a server, or download a small model that needs no account.';
  if (provider === 'local') return 'What the agent reads is sent to no provider.';
  const url = settings.overrides[provider]?.url ?? settings.providers[provider].url;
  return `What the agent reads is sent to the model's provider${url ? `, at ${escapeLine(url)}` : ''}.`;
}

export function ModelChoice({
  settings,
  onChoose,
}: {
  settings: ModelSettings | null;
  onChoose(): void;
}): ReactElement {
  const model = settings?.model ?? null;
  return (
    <Choice icon={Cpu} noun="model" value={model && getModelName(model)} onChoose={onChoose}>
      {describeDataDestination(settings)}
    </Choice>
  );
}

function describeAgent(agent: TaskAgent | null, isUnattended: boolean): string {
  if (!agent && isUnattended) return 'Or bring another. A schedule cannot use its subscription.';
  if (!agent) return 'Or bring another, with its subscription if you have one.';
  const unasked = 'It can act in the sandbox without asking.';
  if (!agent.subscription) return unasked;
  return `${unasked} What it reads is sent to its vendor, and once you sign in, your token is in the sandbox.`;
}

export function AgentChoice({
  agent,
  isUnattended = false,
  onChoose,
}: {
  agent: TaskAgent | null;
  isUnattended?: boolean;
  onChoose(): void;
}): ReactElement {
  const label = agent ? getAgentLabel(agent.name) : BUILT_IN_AGENT_LABEL;
  return (
    <Choice
      icon={Bot}
      noun="agent"
      value={agent?.subscription ? `${label}, with your subscription` : label}
      onChoose={onChoose}
    >
      {describeAgent(agent, isUnattended)}
    </Choice>
  );
}
