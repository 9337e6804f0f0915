import { type ReactElement, useEffect, useState } from 'react';
import { connect } from '../engine/connection.ts';
import { useEngine } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { formatDateTime } from '../ui/format.ts';

async function restore(): Promise<void> {
  const problem = await bridge?.restoreBackup();
  if (problem) throw new Error(problem);
  await connect();
}

/** Offers the newest backup, but only while a missing or damaged database keeps the engine from starting. */
export function RestoreBackup(): ReactElement | null {
  const problem = useEngine((state) => state.problem);
  const [madeAt, setMadeAt] = useState<number | null>(null);
  const attempt = useMutation();

  useEffect(() => {
    let current = true;
    if (problem) void bridge?.backupOnOffer().then((time) => current && setMadeAt(time));
    return () => {
      current = false;
    };
  }, [problem]);

  if (!problem || madeAt === null) return null;
  return (
    <>
      <Button variant="primary" singleClick disabled={attempt.busy} onClick={() => attempt.run(restore)}>
        Restore the backup of {formatDateTime(madeAt)}
      </Button>
      <ErrorNote error={attempt.error} />
    </>
  );
}
