import { Plus, Trash2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { ModelServer } from '../../electron/protocol/models.ts';
import { call } from '../engine/connection.ts';
import { Button } from '../ui/Button.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { describeAffectedTasks, ServerDialog } from './ServerDialog.tsx';

const KEYS = { stored: 'key stored', environment: 'key from your environment', none: 'no key' };

/** Lists all stored model servers, with buttons to add, edit and remove them. */
export function ServerList({ servers }: { servers: ModelServer[] }): ReactElement {
  const [editing, setEditing] = useState<{ server?: ModelServer } | null>(null);
  const [removing, setRemoving] = useState<ModelServer | null>(null);
  return (
    <section className="model-servers stack" aria-label="Model servers">
      <div className="row">
        <div className="grow">
          <h3>Servers</h3>
          <p className="small muted">Each has its own key. A task stays with the one that it was given.</p>
        </div>
        <Button icon={Plus} onClick={() => setEditing({})}>
          Add a server
        </Button>
      </div>
      <ul className="plain-list stack">
        {servers.map((server) => (
          <li key={server.name} className="row" aria-label={server.name}>
            <div className="grow">
              <p className="row">
                <strong className="clip">{server.name}</strong>
                {server.isDefault && <span className="tag muted">Default for {server.provider}/</span>}
              </p>
              <p className="small muted">
                {server.url} · {KEYS[server.key]} · {plural(server.tasks, 'task')}
              </p>
            </div>
            <Button onClick={() => setEditing({ server })}>Edit</Button>
            <Button variant="quiet" icon={Trash2} label="Remove" onClick={() => setRemoving(server)} />
          </li>
        ))}
      </ul>
      {editing && <ServerDialog server={editing.server} onClose={() => setEditing(null)} />}
      {removing && (
        <ConfirmDialog
          title={`Remove ${removing.name}?`}
          verb="Remove"
          onConfirm={() => call('modelServer/remove', { server: removing.name })}
          onClose={() => setRemoving(null)}
        >
          <p>Its address and its key are forgotten.{describeAffectedTasks(removing)}</p>
        </ConfirmDialog>
      )}
    </section>
  );
}
