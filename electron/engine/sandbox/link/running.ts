import { settlesWithin } from '../../base/abort.ts';
import type { ExecChannel } from './exit.ts';

const DEADLINE_MS = 30_000;
const MAX_ANSWER_LENGTH = 256 * 1024;
const MAX_NAMES = 8;
const MAX_NAME_LENGTH = 16;

/**
 * Parses the output of the guest's `running` script. A partial answer gives null, because the commands missing from it
 * would seem to have ended.
 */
export async function readRunningCommands(opening: Promise<ExecChannel>): Promise<Map<string, string[]> | null> {
  let answer = '';
  let isComplete = false;
  const reading = opening.then(async ({ channel, exit }) => {
    channel.stderr.resume();
    channel.setEncoding('utf8').on('data', (text: string) => {
      if (answer.length <= MAX_ANSWER_LENGTH) answer += text;
    });
    isComplete = (await exit) === 0 && answer.length <= MAX_ANSWER_LENGTH;
  });
  await settlesWithin(reading, DEADLINE_MS);
  if (!isComplete) return null;
  const entries = answer.split('\n').map((line): [string, string[]] => {
    const [id = '', ...names] = line.split('\t', MAX_NAMES + 1);
    return [id, names.map((name) => name.slice(0, MAX_NAME_LENGTH).toWellFormed())];
  });
  return new Map(entries);
}
