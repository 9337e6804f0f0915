import { getUtcOffset, readSystemOffset, readUserTimeZone } from '../../sandbox/timezone/zone.ts';

const WEEKDAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];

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
