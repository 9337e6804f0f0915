import { Server } from 'lucide-react';
import type { ReactElement } from 'react';
import type { ModelServer } from '../../electron/protocol/models.ts';

interface Props {
  servers: ModelServer[];
  chosen: ModelServer | undefined;
  onChoose(server: ModelServer): void;
}

/** Lets the user choose among one provider's stored servers. */
export function StoredServers({ servers, chosen, onChoose }: Props): ReactElement {
  return (
    <fieldset className="picks stored-servers" aria-label="Stored servers">
      {servers.map((server) => (
        <button
          key={server.name}
          type="button"
          className="row"
          aria-pressed={server === chosen}
          onClick={() => onChoose(server)}
        >
          <Server className="muted" />
          <span className="clip">{server.name}</span>
          <span className="clip grow muted">{server.url}</span>
        </button>
      ))}
    </fieldset>
  );
}
