import { execFile } from 'node:child_process';
import { extname, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';

export interface KeychainCall {
  /** A write is answered with the value that is read back afterwards. */
  verb: 'read' | 'write' | 'delete';
  account: string;
  value?: string;
}

export type KeychainAnswer = { value: string | null } | { code: string; message: string };

/** `silent` means that there is a keychain, but it does not answer. */
export type KeychainState = 'present' | 'silent' | 'absent';

const PROGRAM = join(import.meta.dirname, `keychain-main${extname(import.meta.filename)}`);
/** Long enough to type a password into the system's prompt. */
const DEADLINE_MS = 45_000;
const PROBE_DEADLINE_MS = 10_000;
const PROBE_AGAIN_MS = 20_000;
const LOCKED = 'NoStorageAccess';
const SILENT = 'Silent';

/** The system's keychain: Keychain on macOS, Credential Manager on Windows, the Secret Service on Linux. */
export class Keychain {
  readonly #env: NodeJS.ProcessEnv;
  readonly #deadlineMs: number;
  #state: Promise<KeychainState> | null = null;

  constructor(env: NodeJS.ProcessEnv, deadlineMs = DEADLINE_MS) {
    this.#env = env;
    this.#deadlineMs = deadlineMs;
  }

  /** This reads an entry that does not exist, so that the system shows no prompt. */
  state(): Promise<KeychainState> {
    this.#state ??= this.#run({ verb: 'read', account: 'probe' }, PROBE_DEADLINE_MS).then((answer) => {
      if ('value' in answer || answer.code === LOCKED) return 'present';
      if (answer.code !== SILENT) return 'absent';
      setTimeout(() => {
        this.#state = null;
      }, PROBE_AGAIN_MS).unref();
      return 'silent';
    });
    return this.#state;
  }

  async call(call: KeychainCall): Promise<string | null> {
    const answer = await this.#run(call, this.#deadlineMs);
    if ('value' in answer) return answer.value;
    const problem =
      answer.code === SILENT
        ? 'does not answer. If it is locked, unlock it'
        : answer.code === LOCKED
          ? 'is locked, or refused access. Unlock it'
          : `cannot be used (${answer.message.split('\n', 1)[0]}). See that it runs and is unlocked`;
    throw new Failure('keychain_unavailable', `Your system's keychain ${problem}, then try again.`);
  }

  /** The secret goes by a pipe, since other accounts can read a process's arguments. */
  #run(call: KeychainCall, deadlineMs: number): Promise<KeychainAnswer> {
    const options = {
      env: this.#env,
      timeout: Math.min(deadlineMs, this.#deadlineMs),
      killSignal: 'SIGKILL',
      windowsHide: true,
    } as const;
    return new Promise((resolve) => {
      const child = execFile(process.execPath, [PROGRAM], options, (error, output) => {
        try {
          resolve(JSON.parse(output));
        } catch {
          resolve({ code: error?.killed ? SILENT : 'Crashed', message: 'its add-on crashed' });
        }
      });
      child.stdin?.on('error', () => {}).end(JSON.stringify(call));
    });
  }
}

/** Null when the user has turned the keychain off. */
export function systemKeychain(env: NodeJS.ProcessEnv = process.env): Keychain | null {
  if (env.GUESTHOUSE_KEYCHAIN && !['on', 'off'].includes(env.GUESTHOUSE_KEYCHAIN))
    throw new Failure('usage', `GUESTHOUSE_KEYCHAIN must be on or off, and is "${env.GUESTHOUSE_KEYCHAIN}".`);
  return env.GUESTHOUSE_KEYCHAIN === 'off' ? null : new Keychain(env);
}
