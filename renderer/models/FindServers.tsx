import { Radar, Server } from 'lucide-react';
import { type ReactElement, type ReactNode, useState } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { Result } from '../../electron/protocol/methods.ts';
import type { FoundServer } from '../../electron/protocol/models.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';

interface Props {
  chosen: string;
  onChoose(server: FoundServer): void;
  /** The address field. The button is placed beside it. */
  children: ReactNode;
}

/** Looks for model servers on this computer, but only when the user presses its button. */
export function FindServers({ chosen, onChoose, children }: Props): ReactElement {
  const [found, setFound] = useState<Result<'model/find'> | null>(null);
  const { busy, error, run } = useMutation();

  async function find(): Promise<void> {
    const result = await call('model/find', {});
    setFound(result);
    const [only, other] = result.servers;
    if (only && !other && !only.needsKey) onChoose(only);
  }

  return (
    <div className="stack">
      <div className="beside-field">
        {children}
        <Button
          icon={Radar}
          title="Looks for Ollama, LM Studio and llama.cpp"
          disabled={busy}
          onClick={() => run(find)}
        >
          Find on this computer
        </Button>
      </div>
      <ErrorNote error={error} />
      {found?.servers.length === 0 && (
        <p className="small muted" role="status">
          No model server answered at port {found.ports.join(', ')}. Start Ollama, LM Studio's server or llama.cpp, and
          look again.
        </p>
      )}
      {!!found?.servers.length && (
        <fieldset className="picks" aria-label="Servers found">
          {found.servers.map((server) => (
            <button
              key={server.url}
              type="button"
              className="row"
              aria-pressed={server.url === chosen}
              onClick={() => onChoose(server)}
            >
              <Server className="muted" />
              {server.product}
              <span className="clip grow muted">{server.url}</span>
              <span className="small muted">
                {server.needsKey ? 'Needs a key' : plural(server.models.length, 'model')}
              </span>
            </button>
          ))}
        </fieldset>
      )}
    </div>
  );
}
