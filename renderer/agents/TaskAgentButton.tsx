import './agents.css';
import { Bot } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { getAgentLabel } from '../../electron/protocol/agents.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { Button } from '../ui/Button.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { AgentFacts } from './AgentFacts.tsx';
import { useAgents } from './useAgents.ts';

function TaskAgentDialog({ agent, onClose }: { agent: TaskAgent; onClose(): void }): ReactElement {
  const { data: agents } = useAgents();
  const title = `${getAgentLabel(agent.name)} drives this task`;
  return (
    <Dialog title={title} footer={<Button onClick={onClose}>Done</Button>} onClose={onClose}>
      <AgentFacts agent={agent} agents={agents} />
      <p className="small muted">A task keeps its agent. To use another, start a new task.</p>
    </Dialog>
  );
}

/** Names the ACP agent that drives a task, and opens what is enforced for it. */
export function TaskAgentButton({ agent }: { agent: TaskAgent }): ReactElement {
  const [open, setOpen] = useState(false);
  const label = getAgentLabel(agent.name);
  return (
    <>
      <Button variant="quiet" className="shrinks" icon={Bot} label={`Agent: ${label}`} onClick={() => setOpen(true)}>
        <span className="clip">{label}</span>
      </Button>
      {open && <TaskAgentDialog agent={agent} onClose={() => setOpen(false)} />}
    </>
  );
}
