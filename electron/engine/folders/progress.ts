import { formatBytes, plural } from '../../protocol/format.ts';

/** No time is estimated before this much has passed, since the first moments say little. */
const WARM_UP_MS = 2000;
/** Formatting a report takes longer than copying a small file. */
const INTERVAL_MS = 100;

function formatTimeLeft(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  if (seconds < 55) return plural(Math.max(5, Math.ceil(seconds / 5) * 5), 'second');
  return seconds < 90 * 60 ? plural(Math.round(seconds / 60), 'minute') : plural(Math.round(seconds / 3600), 'hour');
}

export interface Amount {
  files: number;
  bytes: number;
}

/**
 * Returns a function that takes how much of `total` is done, and reports that with the time left, as in "Copying
 * photos: 1.2 GB of 4 GB, about 40 seconds left". A file takes as long as `bytesPerFile` more bytes would.
 */
export function createProgressReporter(
  step: string,
  total: Amount,
  bytesPerFile: number,
  onProgress: (text: string) => void,
): (done: Amount) => void {
  const started = Date.now();
  const toWork = ({ files, bytes }: Amount): number => bytes + files * bytesPerFile;
  let due = started;
  return (done) => {
    if (Date.now() < due) return;
    due = Date.now() + INTERVAL_MS;
    const [elapsed, work] = [Date.now() - started, toWork(done)];
    const left = (elapsed * Math.max(0, toWork(total) - work)) / work;
    const estimate = elapsed >= WARM_UP_MS && work > 0 ? `, about ${formatTimeLeft(left)} left` : '';
    onProgress(`${step}: ${formatBytes(Math.min(done.bytes, total.bytes))} of ${formatBytes(total.bytes)}${estimate}`);
  };
}
