import { spawn } from 'node:child_process';
import { delimiter } from 'node:path';
import type { Writable } from 'node:stream';
import { getErrorMessage } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { HOOK_SECONDS } from '../../protocol/hook.ts';
import { settlesWithin } from '../base/abort.ts';
import { captureOutputTail, lastLines, spawnTethered, type TetheredProcess } from '../base/child-process.ts';
import type { StoredHook } from '../store/hook.ts';

/** The engine's environment may hold keys under any name, so the hook gets only these variables of it. */
const PASSED_VARIABLES = new RegExp(
  `^(${[
    'HOME|USER|LOGNAME|LANG|LC_\\w+|TZ|TMPDIR|GUESTHOUSE_HOME|GUESTHOUSE_CACHE',
    'DISPLAY|WAYLAND_DISPLAY|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS',
    'HTTPS?_PROXY|NO_PROXY|SSL_CERT_FILE|SSL_CERT_DIR',
    'SystemRoot|ComSpec|PATHEXT|USERPROFILE|APPDATA|LOCALAPPDATA|TEMP|TMP|NoDefaultCurrentDirectoryInExePath',
  ].join('|')})$`,
  'i',
);

/** A process that has left the hook's group can keep its output open for ever. */
const LAST_OUTPUT_MS = 1000;

/** The input goes through `cat`, since a program cannot open /dev/stdin if that is a socket. */
const FEED_SCRIPT = 'cat <&3 2>/dev/null | /bin/sh -c "$1" 3<&-';

function start({ command, searchPath }: StoredHook, cwd: string): Omit<TetheredProcess, 'ended'> & { input: Writable } {
  const passed = Object.entries(process.env).filter(([name]) => PASSED_VARIABLES.test(name));
  const env = { ...Object.fromEntries(passed), PATH: searchPath.join(delimiter) };
  if (process.platform === 'win32') {
    const child = spawn(command, { cwd, env, shell: true, windowsHide: true });
    return { child, input: child.stdin.on('error', () => {}), terminate: () => void child.kill() };
  }
  const started = spawnTethered('/bin/sh', ['-c', FEED_SCRIPT, 'sh', command], 'KILL', { cwd, env });
  return { ...started, input: started.child.stdio[3] as Writable };
}

/** Runs the hook once, in the folder `cwd`. Returns null if it succeeded, and otherwise what went wrong. */
export async function runHookProcess(
  hook: StoredHook,
  cwd: string,
  input: string,
  seconds = HOOK_SECONDS,
): Promise<string | null> {
  const { child, input: stdin, terminate } = start(hook, cwd);
  const readOutput = captureOutputTail(child);
  const closed = new Promise((resolve) => child.once('close', resolve).once('error', resolve));
  const exited = new Promise<string | null>((resolve) => {
    child.once('error', (error) => resolve(`It could not be started: ${getErrorMessage(error)}.`));
    child.once('exit', (status, signal) =>
      resolve(status === 0 ? null : `It ended with ${signal ?? `status ${status}`}.`),
    );
  });
  stdin.end(`${input}\n`);
  const isInTime = await settlesWithin(exited, seconds * 1000);
  terminate();
  await settlesWithin(closed, LAST_OUTPUT_MS);
  for (const stream of child.stdio) stream?.destroy();
  const problem = isInTime ? await exited : `It was stopped after ${plural(seconds, 'second')}.`;
  return problem && `${problem}\n${lastLines(readOutput(), 5)}`.trim();
}
