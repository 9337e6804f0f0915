import { TriangleAlert } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';

/** Warns that the database was replaced, or that the data folder holds things that the database does not know. */
export function StorageWarning(): ReactElement | null {
  const [dismissals, setDismissals] = useState(0);
  const warning = useQuery('storage/warning', {}, dismissals).data?.warning;
  const attempt = useMutation();
  if (!warning) return null;

  async function dismiss(): Promise<void> {
    await call('storage/warning', { dismiss: true });
    setDismissals((count) => count + 1);
  }

  return (
    <div className="offline row" role="alert">
      <TriangleAlert className="warn" />
      <p className="grow">
        {escapeHidden(warning)} {attempt.error && <strong>{escapeHidden(attempt.error)}</strong>}
      </p>
      <Button disabled={attempt.busy} onClick={() => attempt.run(dismiss)}>
        Dismiss
      </Button>
    </div>
  );
}
