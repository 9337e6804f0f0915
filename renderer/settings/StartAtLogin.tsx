import { type ReactElement, useEffect } from 'react';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote, WarningNote } from '../ui/Callout.tsx';

/** Shows whether the system starts Guesthouse at login, and switches that. `hasDetails` adds the system's entries. */
export function StartAtLogin({ hasDetails = false }: { hasDetails?: boolean }): ReactElement | null {
  const { data, error, reload } = useQuery('autostart/read', {});
  const saving = useMutation();
  // The user can also change this in a terminal or in the system's settings.
  useEffect(() => {
    window.addEventListener('focus', reload);
    return () => window.removeEventListener('focus', reload);
  }, [reload]);
  if (!data) return <ErrorNote error={error} />;
  const { on, entries, notes, problem } = data;

  return (
    <section className="panel padded stack" aria-label="Start at login">
      <div className="row">
        <div className="grow">
          <h3>Start at login is {on ? 'on' : 'off'}</h3>
          {!problem && <p className="small muted">{notes.join(' ')}</p>}
        </div>
        <Button
          disabled={saving.busy}
          onClick={() => saving.run(() => call('autostart/set', { on: !on }).finally(reload))}
        >
          {on ? 'Switch off' : 'Start at login'}
        </Button>
      </div>
      <WarningNote warning={problem} />
      {hasDetails &&
        entries.map(({ place }) => (
          <code key={place} className="small muted clip" title={place}>
            {escapeHidden(place)}
          </code>
        ))}
      <ErrorNote error={saving.error ?? error} />
    </section>
  );
}
