import { TriangleAlert } from 'lucide-react';
import type { ReactElement } from 'react';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';

/** Warns that the database was replaced, or that the data folder holds things that the database does not know. */
export function StorageWarning(): ReactElement | null {
  const { data, reload } = useQuery('storage/warning', {});
  const attempt = useMutation();
  if (!data?.warning) return null;

  return (
    <div className="offline row" role="alert">
      <TriangleAlert className="warn" />
      <p className="grow">
        {escapeHidden(data.warning)} {attempt.error && <strong>{escapeHidden(attempt.error)}</strong>}
      </p>
      <Button
        disabled={attempt.busy}
        onClick={() => attempt.run(() => call('storage/warning', { dismiss: true }).then(reload))}
      >
        Dismiss
      </Button>
    </div>
  );
}
