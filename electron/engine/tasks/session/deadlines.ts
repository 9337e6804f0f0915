import { settlesWithin } from '../../base/abort.ts';
import type { Applier } from '../changes/applier.ts';
import type { StoppableLease } from '../machine/lease.ts';

// The guest is not trusted to ever answer, so every wait for it after a stop has a deadline.

/** Well above the five seconds within which a busy file service shows a sign of life. */
const STOP_DEADLINE_MS = 12_000;
const FINAL_COLLECTION_MS = 5000;

/** Powers the sandbox off if `work` does not settle soon. That fails whatever still waits for the guest. */
export async function powerOffIfStuck(machine: StoppableLease, work: Promise<unknown>): Promise<void> {
  if (!(await settlesWithin(work, STOP_DEADLINE_MS))) await machine.stopWithoutCollecting();
}

/** Offers the changes of work that did not finish. A slow collection goes on in the background. */
export async function offerUnfinishedWork(
  applier: Pick<Applier, 'offerWithoutApplying'>,
  collect: boolean,
): Promise<void> {
  await settlesWithin(applier.offerWithoutApplying({ collect }), FINAL_COLLECTION_MS);
}
