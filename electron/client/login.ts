import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { LOGIN_FILE, LoginSettings, pickLoginVariables } from '../protocol/autostart.ts';

/**
 * Prepares a process that the system started at login: it gets the data folder, and the variables from when start at
 * login was switched on. Returns false if the folder has no such settings, as when it has been deleted since.
 */
export function adoptLoginSettings(home: string, env: NodeJS.ProcessEnv = process.env): boolean {
  try {
    const { variables } = LoginSettings.parse(JSON.parse(readFileSync(join(home, LOGIN_FILE), 'utf8')));
    const folders = [variables.PATH, env.PATH].flatMap((path) => path?.split(delimiter) ?? []).filter(Boolean);
    const PATH = [...new Set(folders)].join(delimiter);
    Object.assign(env, pickLoginVariables(variables), { PATH, GUESTHOUSE_HOME: home });
    return true;
  } catch {
    return false;
  }
}
