import './mcp.css';
import { Plug, Plus } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { useEventCount } from '../engine/useEventCount.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { AddServerDialog } from './AddServerDialog.tsx';
import { type FoundSettingsFile, ImportServersDialog } from './ImportServersDialog.tsx';
import { ServerRow } from './ServerRow.tsx';

/** Lists the MCP servers, and lets the user add, import and manage them. */
export function McpServers(): ReactElement {
  const revision = useEventCount('mcp/updated');
  const { data: servers, error } = useQuery('mcp/list', {}, revision);
  const { data: found } = useQuery('mcp/found', {}, revision);
  const [dialog, setDialog] = useState<'add' | { offer?: FoundSettingsFile } | null>(null);
  const close = (): void => setDialog(null);
  return (
    <section className="stack loose" aria-label="MCP servers">
      <p className="muted">
        MCP servers give Guesthouse's own agent more tools. Other agents do not get them. Every call passes the same
        gate as the agent's other work. What a server says reaches the model, so add only servers that you trust.
      </p>
      <div className="row">
        <Button icon={Plus} onClick={() => setDialog('add')}>
          Add a server…
        </Button>
        <Button onClick={() => setDialog({})}>Import…</Button>
      </div>
      <ErrorNote error={error} />
      {found?.map((offer) => (
        <Callout key={`${offer.task} ${offer.path}`}>
          <div className="row">
            <p className="grow">
              <UntrustedLine text={offer.path} /> names {offer.names.join(', ')}. Guesthouse uses only the servers that
              you add.
            </p>
            <Button onClick={() => setDialog({ offer })}>Review…</Button>
          </div>
        </Callout>
      ))}
      <div className="panel">
        {servers?.length === 0 && (
          <EmptyState icon={Plug} title="No MCP servers yet">
            Add one, or import them from another app.
          </EmptyState>
        )}
        <ul className="plain-list" aria-label="Servers">
          {servers?.map((server) => (
            <ServerRow key={server.id} server={server} />
          ))}
        </ul>
      </div>
      {dialog === 'add' && <AddServerDialog onClose={close} />}
      {dialog && dialog !== 'add' && <ImportServersDialog offer={dialog.offer} onClose={close} />}
    </section>
  );
}
