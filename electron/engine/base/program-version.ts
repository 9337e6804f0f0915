import { execFile } from 'node:child_process';

const TIMEOUT_MS = 20_000;

/** A program's version, or the reason why it could not be read. */
export type ProgramVersion = { text: string; major: number; minor: number } | { failure: string };

export function readProgramVersion(program: string): Promise<ProgramVersion> {
  return new Promise((resolve) => {
    const options = { timeout: TIMEOUT_MS, killSignal: 'SIGKILL', windowsHide: true } as const;
    execFile(program, ['--version'], options, (error, output, stderr) => {
      const [text, major, minor] = /(\d+)\.(\d+)(?:\.\d+)?/.exec(output) ?? [];
      if (text && !error) return resolve({ text, major: Number(major), minor: Number(minor) });
      const lastError = stderr.trim().split('\n').at(-1)?.slice(0, 300);
      const failure = error?.killed ? 'it does not answer' : lastError || 'it tells no version';
      resolve({ failure: error?.code === 'ENOENT' ? 'it was not found' : failure });
    });
  });
}
