import type { ReactElement } from 'react';
import { type AgentList, isVendorAgent, listAgentClaims, VENDOR_AGENTS } from '../../electron/protocol/agents.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { formatCommandLine } from '../../electron/protocol/text/format-command-line.ts';
import { Bullets } from '../ui/Bullets.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';

const LEFT_OUT = 'It has no Plan first or reasoning effort here, and does not get your MCP servers or web search.';

interface Props {
  agent: TaskAgent;
  agents: AgentList | null;
}

function Origin({ agent: { name }, agents }: Props): ReactElement | null {
  if (isVendorAgent(name)) {
    const isInstalled = agents?.vendors.some((each) => each.name === name && each.installed);
    return (
      <p className="muted">
        {VENDOR_AGENTS[name].licence} It is{' '}
        {isInstalled ? 'already installed' : 'downloaded and installed on first use'}.
      </p>
    );
  }
  const custom = agents?.custom.find((each) => each.name === name);
  if (!custom) return agents && <p className="muted">It has been removed. You can add it again in Settings.</p>;
  return (
    <p className="muted">
      You added it. It runs in the sandbox as <UntrustedLine text={formatCommandLine(custom.command)} />
    </p>
  );
}

/** Says what is enforced for an ACP agent and what is not, and where its program comes from. */
export function AgentFacts(props: Props): ReactElement {
  return (
    <div className="agent-facts stack small">
      <Bullets items={[...listAgentClaims(props.agent), LEFT_OUT]} />
      <Origin {...props} />
    </div>
  );
}
