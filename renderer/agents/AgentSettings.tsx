import './agents.css';
import { Plus } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { type AgentList, type CustomAgent, VENDOR_AGENTS } from '../../electron/protocol/agents.ts';
import { plural } from '../../electron/protocol/format.ts';
import { formatCommandLine } from '../../electron/protocol/text/format-command-line.ts';
import { call } from '../engine/connection.ts';
import { SettingsPane } from '../settings/SettingsPane.tsx';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { CustomAgentDialog } from './CustomAgentDialog.tsx';
import { useAgents } from './useAgents.ts';

function VendorAgents({ vendors }: Pick<AgentList, 'vendors'>): ReactElement {
  return (
    <section className="stack" aria-label="Ready to use">
      <h3>Ready to use</h3>
      <ul className="plain-list panel">
        {vendors.map(({ name, installed }) => (
          <li key={name} className="agent-row row">
            <div className="grow">
              <strong>{VENDOR_AGENTS[name].label}</strong>
              <p className="small muted">{VENDOR_AGENTS[name].licence}</p>
            </div>
            <span className={`tag ${installed ? 'good' : 'muted'}`}>
              {installed ? 'Installed' : 'Installs on first use'}
            </span>
          </li>
        ))}
      </ul>
    </section>
  );
}

function CustomAgents({ custom }: Pick<AgentList, 'custom'>): ReactElement {
  const [edited, setEdited] = useState<CustomAgent | 'new' | null>(null);
  const [removed, setRemoved] = useState<AgentList['custom'][number] | null>(null);
  return (
    <section className="stack" aria-label="Added by you">
      <div className="row">
        <h3 className="grow">Added by you</h3>
        <Button icon={Plus} onClick={() => setEdited('new')}>
          Add an agent…
        </Button>
      </div>
      <ul className="plain-list panel">
        {custom.length === 0 && (
          <li className="agent-row muted">You can add any agent that speaks the Agent Client Protocol (ACP).</li>
        )}
        {custom.map((agent) => (
          <li key={agent.name} className="agent-row row">
            <div className="grow">
              <strong>{agent.name}</strong>
              <p className="small muted">
                <UntrustedLine text={formatCommandLine(agent.command)} />
              </p>
            </div>
            <Button className="small" aria-label={`Change ${agent.name}`} onClick={() => setEdited(agent)}>
              Change…
            </Button>
            <Button className="small" aria-label={`Remove ${agent.name}`} onClick={() => setRemoved(agent)}>
              Remove…
            </Button>
          </li>
        ))}
      </ul>
      {edited && <CustomAgentDialog original={edited === 'new' ? null : edited} onClose={() => setEdited(null)} />}
      {removed && (
        <ConfirmDialog
          title={`Remove ${removed.name}?`}
          verb="Remove"
          onConfirm={() => call('agent/remove', { name: removed.name })}
          onClose={() => setRemoved(null)}
        >
          <p>
            {removed.tasks === 0
              ? 'No task uses it. Its command is forgotten.'
              : `It drives ${plural(removed.tasks, 'task')}. Chats and changes are kept, but a new message fails until you add an agent of this name again.`}
          </p>
        </ConfirmDialog>
      )}
    </section>
  );
}

export function AgentSettings(): ReactElement {
  const { data, error } = useAgents();
  return (
    <SettingsPane
      title="Agents"
      about="Another agent can drive a task in place of Guesthouse's own. You choose it beside the model when you start a task."
    >
      <ErrorNote error={error} />
      {data && <CustomAgents custom={data.custom} />}
      {data && <VendorAgents vendors={data.vendors} />}
    </SettingsPane>
  );
}
