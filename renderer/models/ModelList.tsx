import type { ReactElement } from 'react';
import type { ProviderAccess } from '../../electron/protocol/models.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { formatTokenCount } from '../../electron/protocol/usage.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Progress } from '../ui/Spinner.tsx';

const MAX_SHOWN = 200;

interface Props {
  /** The server to ask for its models, or null while none is set up. */
  access: ProviderAccess | null;
  revision: number;
  empty: string;
  name: string;
  /** The text in the name field. It filters the list, unless it is exactly the name of a listed model. */
  typed: string;
  onChoose(name: string): void;
}

/**
 * Lists a server's models. The height is fixed, so that a late answer does not move a button from under the pointer.
 */
export function ModelList({ access, revision, empty, name, typed, onChoose }: Props): ReactElement {
  const { data, error, stale } = useQuery('model/list', access, revision);
  const models = data ?? [];
  const filter = models.some((model) => model.name === typed) ? '' : typed.trim().toLowerCase();
  const matches = models.filter((model) => model.name.toLowerCase().includes(filter));

  function renderStatus(): ReactElement | null {
    if (!access) return <p className="muted">{empty}</p>;
    if (stale) return <Progress>Asking for the models…</Progress>;
    if (!error && matches.length > 0) return null;
    const none =
      models.length > 0 ? 'No listed model has that name. It may work all the same.' : 'No models are listed.';
    return (
      <p className={error ? 'bad' : 'muted'} role="status">
        {error ? escapeLine(error) : none}
      </p>
    );
  }

  return (
    <fieldset className="picks model-list" aria-label="Models">
      {renderStatus() ??
        matches.slice(0, MAX_SHOWN).map((model) => (
          <button
            key={model.name}
            type="button"
            className="row"
            aria-pressed={model.name === name}
            onClick={() => onChoose(model.name)}
          >
            <span className="clip grow">{escapeLine(model.name)}</span>
            {model.context && <span className="small muted">{formatTokenCount(model.context)} context</span>}
          </button>
        ))}
      {matches.length > MAX_SHOWN && !renderStatus() && (
        <p className="small muted">Type part of a name to see the rest.</p>
      )}
    </fieldset>
  );
}
