import { execFile } from 'node:child_process';

const DEADLINE_MS = 20_000;

/** A program's version, or the reason why it could not be read. */
export type Version = { text: string; major: number; minor: number } | { failure: string };

export function versionOf(program: string): Promise<Version> {
  return new Promise((resolve) => {
    const options = { timeout: DEADLINE_MS, killSignal: 'SIGKILL', windowsHide: true } as const;
    execFile(program, ['--version'], options, (error, output, complaint) => {
      const [text, major, minor] = /(\d+)\.(\d+)(?:\.\d+)?/.exec(output) ?? [];
      if (text && !error) return resolve({ text, major: Number(major), minor: Number(minor) });
      const said = complaint.trim().split('\n').at(-1)?.slice(0, 300);
      const failure = error?.killed ? 'it does not answer' : said || 'it tells no version';
      resolve({ failure: error?.code === 'ENOENT' ? 'it was not found' : failure });
    });
  });
}
