import { Unplug } from 'lucide-react';
import type { ReactElement } from 'react';
import { connect } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { Button } from '../ui/Button.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { RestoreBackup } from './RestoreBackup.tsx';

/** Fills the window until the first snapshot arrives from the engine. */
export function StartupScreen(): ReactElement {
  const problem = useEngine((state) => state.problem);
  if (!problem) {
    return (
      <main className="starting">
        <Progress>Starting Guesthouse…</Progress>
      </main>
    );
  }
  return (
    <main className="starting">
      <div role="alert">
        <EmptyState icon={Unplug} title="Guesthouse is not connected">
          {problem}
        </EmptyState>
      </div>
      <RestoreBackup />
      <Button onClick={connect}>Try again</Button>
    </main>
  );
}

export function OfflineBanner(): ReactElement | null {
  const online = useEngine((state) => state.peer !== null);
  const problem = useEngine((state) => state.problem);
  if (online) return null;
  return (
    <div className="offline row" role="alert">
      <Unplug className="warn" />
      <p className="grow">
        <strong>Connection lost.</strong> {problem ?? 'Reconnecting…'} Your tasks and waiting decisions are kept.
      </p>
      <RestoreBackup />
      <Button onClick={connect}>Try again</Button>
    </div>
  );
}
