import { type ReactElement, useState } from 'react';
import type { Storage } from '../../electron/protocol/changes.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { TextField } from '../kit/Field.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { size } from '../kit/words.ts';
import { Disks } from './Disks.tsx';
import { Pane } from './Pane.tsx';

const GB = 1024 ** 3;
const NOT_AN_AMOUNT = 'Give the quota as a number of gigabytes, such as 10 or 0.5.';

/** Converts typed gigabytes to bytes, or returns null if the text is not a number. */
function bytesOf(gigabytes: string): number | null {
  return /^\d{1,6}(\.\d+)?$/.test(gigabytes.trim()) ? Math.round(Number(gigabytes) * GB) : null;
}

export function StorageSettings(): ReactElement {
  // Measuring also cleans up within the current quota. That is harmless, since the engine does the same after each
  // turn.
  const measured = useQuery('storage/clean', {});
  const [cleaned, setCleaned] = useState<Storage | null>(null);
  const [typed, setTyped] = useState<string | null>(null);
  const [refused, setRefused] = useState(false);
  const { busy, error, run } = useAttempt();
  const storage = cleaned ?? measured.data;
  const quota = typed === null ? undefined : bytesOf(typed);

  async function clean(): Promise<void> {
    setRefused(quota === null);
    if (quota === null) return;
    setCleaned(await call('storage/clean', { quota }));
    setTyped(null);
  }

  return (
    <Pane title="Storage" about="What Guesthouse keeps on this computer, apart from your own folders.">
      {!storage && !measured.error && <Progress>Measuring…</Progress>}
      {storage && (
        <section className="panel padded stack" aria-label="History">
          <dl className="figures">
            <dt>Undo data, checkpoints and files in the trash</dt>
            <dd>
              {size(storage.history)} of {size(storage.quota)}
            </dd>
            <dt>Changes that wait for review</dt>
            <dd>{size(storage.pending)}</dd>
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
      <Trouble error={(quota === null && refused ? NOT_AN_AMOUNT : error) ?? measured.error} />
      <Disks />
    </Pane>
  );
}
