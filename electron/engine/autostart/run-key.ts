import { Failure } from '../../protocol/failure.ts';
import type { LoginEntry, RunTool } from './entry.ts';

const RUN_KEY = String.raw`HKCU\Software\Microsoft\Windows\CurrentVersion\Run`;
/** Task Manager and Settings disable a login item here, with a value whose first byte is odd. */
const APPROVED_KEY = String.raw`HKCU\Software\Microsoft\Windows\CurrentVersion\Explorer\StartupApproved\Run`;
const MAX_COMMAND_LENGTH = 260;

/** No path on Windows holds a quote. Backslashes before the closing quote are doubled, or they would escape it. */
export function formatRunCommand(command: readonly string[]): string {
  const line = command.map((word) => `"${word.replace(/\\+$/, '$&$&')}"`).join(' ');
  if (line.length > MAX_COMMAND_LENGTH || /%[^%]+%/.test(line)) {
    throw new Failure(
      'autostart_failed',
      `A login item on Windows takes at most ${MAX_COMMAND_LENGTH} characters, and no pair of % signs. Move the app ` +
        `or the data folder to a shorter, plainer path. The command is ${line}`,
    );
  }
  return line;
}

/** This is a login item on Windows: a value under the user's Run key. */
export function createRunKeyEntry(name: string, reg: RunTool): LoginEntry {
  const place = `${RUN_KEY}\\${name}`;
  const exists = async (): Promise<boolean> => (await reg(['query', RUN_KEY, '/v', name])) !== null;
  const refusal = (): Failure => new Failure('autostart_failed', `Windows did not let Guesthouse change ${place}.`);
  return {
    place,
    async isOn() {
      if (!(await exists())) return false;
      return !/REG_BINARY\s+.[13579BDF]/i.test((await reg(['query', APPROVED_KEY, '/v', name])) ?? '');
    },
    async write(command) {
      const added = await reg(['add', RUN_KEY, '/v', name, '/t', 'REG_SZ', '/d', formatRunCommand(command), '/f']);
      if (added === null) throw refusal();
      await reg(['delete', APPROVED_KEY, '/v', name, '/f']);
    },
    async remove() {
      for (const key of [RUN_KEY, APPROVED_KEY]) await reg(['delete', key, '/v', name, '/f']);
      if (await exists()) throw refusal();
    },
  };
}
