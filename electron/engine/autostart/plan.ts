import { delimiter, isAbsolute, join } from 'node:path';
import { type AutostartState, LOGIN_OPTION, type LoginSettings, pickLoginVariables } from '../../protocol/autostart.ts';
import { Failure } from '../../protocol/failure.ts';
import type { LoginSystem } from './system.ts';

export interface InstalledApp {
  home: string;
  appRoot: string;
  node: string;
  /** This command starts the desktop app. It is null if that has never opened this data folder, or is gone. */
  appCommand: string[] | null;
  /** An AppImage's files lie in this folder, and only while it runs. */
  mount: string | undefined;
}

/** Chooses the command of each part that should start at login. */
export function planCommands(app: InstalledApp, { platform, entries }: LoginSystem): LoginSettings['commands'] {
  const { home, appRoot, node, appCommand, mount } = app;
  const option = `${LOGIN_OPTION}=${home}`;
  if (appRoot.includes('/AppTranslocation/')) {
    throw new Failure(
      'autostart_failed',
      'macOS runs this copy from a temporary place. Move Guesthouse to Applications, open it there, and try again.',
    );
  }
  // Windows restarts no login item and shows Node's console, so there the desktop app starts the engine if it can.
  const hasService = entries.engine && !(mount && appRoot.startsWith(mount)) && !(platform === 'win32' && appCommand);
  const commands = {
    ...(hasService && { engine: [node, join(appRoot, 'dist', 'cli.js'), 'engine', 'run', option] }),
    ...(appCommand && { app: [...appCommand, option] }),
  };
  const words = Object.values(commands).flat();
  if (words.length === 0) {
    throw new Failure(
      'autostart_failed',
      'Neither systemd nor the desktop app can start this copy of Guesthouse. Have your system run ' +
        '"guesthouse engine run" when it starts, for example from an @reboot line in your crontab.',
    );
  }
  if (words.some((word) => /\p{Cc}/u.test(word))) {
    throw new Failure(
      'autostart_failed',
      'The path of the app or of its data folder has a line break or another control character. Move it, and try again.',
    );
  }
  return commands;
}

/**
 * Chooses the variables to keep. An address with a login in it is left out, and so are the folders that npm or an
 * AppImage put on PATH for one run.
 */
export function planVariables(
  env: NodeJS.ProcessEnv,
  mount: string | undefined,
): Pick<LoginSettings, 'variables' | 'leftOut'> {
  const isLasting = (folder: string): boolean =>
    isAbsolute(folder) && !folder.includes('node_modules') && !(mount && folder.startsWith(mount));
  const variables: Record<string, string> = {};
  const leftOut: string[] = [];
  for (const [name, value] of Object.entries(pickLoginVariables(env))) {
    if (name.toUpperCase() === 'PATH') variables.PATH = value.split(delimiter).filter(isLasting).join(delimiter);
    else if (/_(proxy|mirror|endpoint)$/i.test(name) && value.includes('@')) leftOut.push(name);
    else variables[name] = value;
  }
  return { variables, leftOut };
}

/** Says what the entries that are on will do. */
export function describeEntries(
  { entries, lingering }: Pick<AutostartState, 'entries' | 'lingering'>,
  platform: NodeJS.Platform,
): string[] {
  if (entries.length === 0) return ['After a restart, schedules wait until you open Guesthouse.'];
  const parts = entries.map(({ part }) => part);
  return [
    lingering
      ? 'Guesthouse starts with this computer and stays when you log out, because lingering is on for your account.'
      : 'Guesthouse starts when you log in. Nothing runs before that.',
    lingering === false &&
      'Lingering is off for your account, so it also stops when you log out. To have it run from boot on, run "loginctl enable-linger".',
    parts.includes('app') && 'When you log in at the screen, its icon and notifications come without the window.',
    !parts.includes('app') &&
      'The desktop app does not start, so there is no tray icon and there are no notifications.',
    platform === 'win32' && parts.includes('engine') && 'It runs in a console window, which must stay open.',
  ].filter((note) => note !== false);
}
