import { settlesWithin } from '../../base/abort.ts';
import type { Opened } from './ending.ts';

const DEADLINE_MS = 30_000;
const LONGEST = 256 * 1024;
const MOST_NAMES = 8;
const LONGEST_NAME = 16;

/**
 * Parses the output of the guest's `running` script. A partial answer gives null, because the commands missing from it
 * would seem to have ended.
 */
export async function readRunning(opening: Promise<Opened>): Promise<Map<string, string[]> | null> {
  let answer = '';
  let whole = false;
  const reading = opening.then(async ({ channel, exit }) => {
    channel.stderr.resume();
    channel.setEncoding('utf8').on('data', (text: string) => {
      if (answer.length <= LONGEST) answer += text;
    });
    whole = (await exit) === 0 && answer.length <= LONGEST;
  });
  await settlesWithin(reading, DEADLINE_MS);
  if (!whole) return null;
  const entries = answer.split('\n').map((line): [string, string[]] => {
    const [id = '', ...names] = line.split('\t', MOST_NAMES + 1);
    return [id, names.map((name) => name.slice(0, LONGEST_NAME).toWellFormed())];
  });
  return new Map(entries);
}
