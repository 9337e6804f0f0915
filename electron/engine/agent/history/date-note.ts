import { spawnSync } from 'node:child_process';
import { getUtcOffset, readUserTimeZone } from '../../sandbox/timezone/zone.ts';

const DATE_DEADLINE_MS = 5000;
const WEEKDAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];

/**
 * Node misreads most POSIX rules and zone files, so this asks the system's `date`. On Windows it falls back to Node.
 */
function readSystemOffset(): string {
  const { stdout } = spawnSync('/bin/date', ['+%z'], { encoding: 'utf8', timeout: DATE_DEADLINE_MS });
  const [, hours = '+00', minutes = '00'] = /([+-]\d\d)(\d\d)/.exec(stdout || new Date().toTimeString()) ?? [];
  return `${hours}:${minutes}`;
}

/** The line that tells the model when a message was written, by the user's clock. */
export function formatDateNote(): string {
  const { name } = readUserTimeZone();
  const offset = name ? getUtcOffset(name) : readSystemOffset();
  // The date is shifted so that its UTC fields show the user's local time.
  const local = new Date(Date.now() - Date.parse(`1970-01-01T00:00${offset}`));
  const [date, time] = local.toISOString().slice(0, 16).split('T');
  const zone = name ? `${name} (UTC${offset})` : `UTC${offset}`;
  return `[Guesthouse] Sent on ${WEEKDAYS[local.getUTCDay()]} ${date} at ${time}, time zone ${zone}.`;
}
