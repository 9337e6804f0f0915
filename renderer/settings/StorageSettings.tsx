import { type ReactElement, useState } from 'react';
import type { StorageUsage } from '../../electron/protocol/changes.ts';
import { formatBytes } from '../../electron/protocol/format.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { TextField } from '../ui/Field.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { DiskUsage } from './DiskUsage.tsx';
import { SettingsPane } from './SettingsPane.tsx';

const GB = 1024 ** 3;
const NOT_AN_AMOUNT = 'Give the quota as a number of gigabytes, such as 10 or 0.5.';

/** Converts typed gigabytes to bytes, or returns null if the text is not a number. */
function parseGigabytes(gigabytes: string): number | null {
  return /^\d{1,6}(\.\d+)?$/.test(gigabytes.trim()) ? Math.round(Number(gigabytes) * GB) : null;
}

export function StorageSettings(): ReactElement {
  // Measuring also cleans up within the current quota. That is harmless, since the engine does the same after each
  // turn.
  const measured = useQuery('storage/clean', {});
  const [cleaned, setCleaned] = useState<StorageUsage | null>(null);
  const [typed, setTyped] = useState<string | null>(null);
  const [refused, setRefused] = useState(false);
  const { busy, error, run } = useMutation();
  const storage = cleaned ?? measured.data;
  const quota = typed === null ? undefined : parseGigabytes(typed);

  async function clean(): Promise<void> {
    setRefused(quota === null);
    if (quota === null) return;
    setCleaned(await call('storage/clean', { quota }));
    setTyped(null);
  }

  return (
    <SettingsPane title="Storage" about="What Guesthouse keeps on this computer, apart from your own folders.">
      {!storage && !measured.error && <Progress>Measuring…</Progress>}
      {storage && (
        <section className="panel padded stack" aria-label="History">
          <dl className="figures">
            <dt>Undo data, checkpoints and files in the trash</dt>
            <dd>
              {formatBytes(storage.history)} of {formatBytes(storage.quota)}
            </dd>
            <dt>Changes that wait for review</dt>
            <dd>{formatBytes(storage.pending)}</dd>
          </dl>
          <TextField
            label="Quota, in GB"
            hint="The quota covers the trash too. Past it, the sandboxes of removed tasks go first, then the files of old checkpoints, undo data of over 30 days, the files in the trash, and newer undo data last. Changes that wait for review are never deleted."
            inputMode="decimal"
            value={typed ?? String(Number((storage.quota / GB).toPrecision(4)))}
            onChange={setTyped}
          />
          {typeof quota === 'number' && quota < storage.history && (
            <Callout tone="warn">
              That is less than is stored now. Some rewinds, undos and restores from the trash will no longer be
              possible.
            </Callout>
          )}
          <div>
            <Button singleClick disabled={busy} onClick={() => run(clean)}>
              {typed === null ? 'Clean up' : 'Save and clean up'}
            </Button>
          </div>
        </section>
      )}
      {cleaned && typed === null && !busy && !error && <Callout tone="good">Cleaned up.</Callout>}
      <ErrorNote error={(quota === null && refused ? NOT_AN_AMOUNT : error) ?? measured.error} />
      <DiskUsage />
    </SettingsPane>
  );
}
