import * as z from 'zod';
import { accepts, Empty, Flag, Text } from './define-method.ts';

/** While start at login is on, this file in the data folder holds a `LoginSettings`. */
export const LOGIN_FILE = 'login.json';
/** The desktop app writes the command that starts it to this file in the data folder, as a JSON array. */
export const APP_COMMAND_FILE = 'window/command.json';
/** The system starts the engine's service and the desktop app with `--login=DATA_FOLDER`. */
export const LOGIN_OPTION = '--login';

const Variables = z.record(z.string().max(100), z.string().max(131_072));
export const CommandLine = z.array(Text).min(1);

/** Each part has an entry of its own in the system. `app` is the desktop app, with its window hidden. */
export const LOGIN_PARTS = ['engine', 'app'] as const;
export type LoginPart = (typeof LOGIN_PARTS)[number];

export const LoginSettings = z.object({
  version: z.literal(1),
  /** These are the commands that were last written into the entries. */
  commands: z.object({ engine: CommandLine, app: CommandLine }).partial(),
  variables: Variables,
  /** These variables were not kept, because each held an address with a login in it. */
  leftOut: z.array(z.string()),
});
export type LoginSettings = z.infer<typeof LoginSettings>;

export interface AutostartState {
  /** This is true if the system has any of the entries, and has not disabled it. */
  on: boolean;
  /** These are the entries that are on. `place` is a file or a registry value. */
  entries: { part: LoginPart; place: string }[];
  /** This says whether systemd runs the user's services while they are logged out. It is null without a unit. */
  lingering: boolean | null;
  /** This is true while `guesthouse engine run` watches over this engine. */
  supervised: boolean;
  /** These sentences say what starts when, and what does not. */
  notes: string[];
  /** This says why an entry that is on will not work, and what to do. */
  problem: string | null;
}

export const autostartMethods = {
  'autostart/read': accepts(Empty).returns<AutostartState>(),
  /** Without `variables`, those that the engine was started with are kept. Switching off stops no work. */
  'autostart/set': accepts(z.object({ on: z.boolean(), variables: Variables.optional() })).returns<AutostartState>(),
  /**
   * Keeps the engine running on behalf of the process `pid`, and answers when the engine is stopped on purpose. A
   * connection that closes without an answer therefore means a crash. With `login`, the engine is kept only while start
   * at login is on.
   */
  'engine/supervise': accepts(z.object({ pid: z.int(), login: Flag })).returns<Empty>(),
};

/** Only these variables are kept for a start at login. None of them holds a key. */
const KEPT_VARIABLE = new RegExp(
  '^(PATH|TZ|NODE_EXTRA_CA_CERTS|HF_ENDPOINT|(http|https|all|no)_proxy|GUESTHOUSE_(CACHE|KEYCHAIN|[A-Z_]+_SECONDS|' +
    'ACCELERATOR|HYPERVISOR|CONFINEMENT|QEMU|BWRAP|VFKIT|PODMAN|DOCKER|DEBIAN_MIRROR|BUILD_ON|GUEST_ARCH)|' +
    'DOCKER_(HOST|CONTEXT|CONFIG)|CONTAINERS_(STORAGE_)?CONF)$',
  'i',
);

export function pickLoginVariables(env: Record<string, string | undefined>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value && KEPT_VARIABLE.test(name) ? [[name, value]] : [])),
  );
}
