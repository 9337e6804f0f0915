import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import {
  APP_COMMAND_FILE,
  type AutostartState,
  CommandLine,
  LOGIN_FILE,
  LOGIN_PARTS,
  type LoginPart,
  LoginSettings,
  pickLoginVariables,
} from '../../protocol/autostart.ts';
import { Failure, getErrorMessage } from '../../protocol/failure.ts';
import { readTextOrEmptySync, replaceFileSync } from '../base/files.ts';
import { removeWithRetrySync } from '../base/held-files.ts';
import { parseJson } from '../base/json.ts';
import type { LoginEntry } from './entry.ts';
import { describeEntries, planCommands, planVariables } from './plan.ts';
import { findLoginSystem, type LoginSystem } from './system.ts';

/** These are read before the engine adds the desktop's proxy, which may be another one at the next login. */
const STARTING_VARIABLES = pickLoginVariables(process.env);
const REPAIR_ADVICE = 'Run "guesthouse autostart on", or switch it off and on in Settings.';

function findMissingFile(command: readonly string[]): string | undefined {
  return command.find((word) => isAbsolute(word) && !existsSync(word));
}

/**
 * Starts Guesthouse at login through the system's own entries. Whether it is on is always read from those. They hold
 * only a command, and the variables stay in the data folder.
 */
export class Autostart {
  readonly #place: { home: string; cache: string; appRoot: string };
  readonly #system: LoginSystem;
  readonly #file: string;
  readonly #oneAtATime = pLimit(1);

  constructor(place: { home: string; cache: string; appRoot: string }, system = findLoginSystem(place.home)) {
    this.#place = place;
    this.#system = system;
    this.#file = join(place.home, LOGIN_FILE);
  }

  async read(): Promise<Omit<AutostartState, 'supervised'>> {
    const active = await this.#listActive();
    const entries = active.map(([part, { place }]) => ({ part, place }));
    const lingering = active.map(([, entry]) => entry.isLingering?.()).find((is) => is !== undefined) ?? null;
    const notes = describeEntries({ entries, lingering }, this.#system.platform);
    const leftOut = this.#readSettings()?.leftOut ?? [];
    if (active.length > 0 && leftOut.length > 0)
      notes.push(`It starts without ${leftOut.join(' and ')}, since an address with a login in it is not stored.`);
    return { on: active.length > 0, entries, lingering, notes, problem: await this.#findProblem(active) };
  }

  turnOn(env: NodeJS.ProcessEnv = STARTING_VARIABLES): Promise<void> {
    return this.#change(async () => {
      const kept = planVariables({ ...env, GUESTHOUSE_CACHE: this.#place.cache }, process.env.APPDIR);
      await this.#write({ version: 1, commands: this.#planCommands(), ...kept }, LOGIN_PARTS);
    });
  }

  turnOff(): Promise<void> {
    return this.#change(async () => {
      for (const entry of Object.values(this.#system.entries)) await entry.remove();
      removeWithRetrySync(this.#file, { force: true });
    });
  }

  /** Points the entries at this copy of the app, after a move or an upgrade. One that the user disabled stays so. */
  followApp(): Promise<void> {
    return this.#change(async () => {
      const settings = this.#readSettings();
      const commands = settings && this.#planCommands();
      if (!commands || isDeepStrictEqual(commands, settings.commands)) return;
      const active = (await this.#listActive()).map(([part]) => part);
      const added = LOGIN_PARTS.filter((part) => !settings.commands[part]);
      if (active.length > 0) await this.#write({ ...settings, commands }, [...active, ...added]);
    });
  }

  /** Has the system start the engine's service now, if that is on. Returns whether it did. */
  async startService(): Promise<boolean> {
    const { engine } = this.#system.entries;
    return Boolean(this.#readSettings() && (await engine?.isOn()) && (await engine?.start?.()));
  }

  #change(work: () => Promise<void>): Promise<void> {
    return this.#oneAtATime(work).catch((error) => {
      if (error instanceof Failure) throw error;
      throw new Failure(
        'autostart_failed',
        `Start at login could not be changed: ${getErrorMessage(error)}. Make sure that you can write there, and try again.`,
      );
    });
  }

  async #write(settings: LoginSettings, parts: readonly LoginPart[]): Promise<void> {
    for (const part of new Set(parts)) {
      const [entry, command] = [this.#system.entries[part], settings.commands[part]];
      await (command ? entry?.write(command) : entry?.remove());
    }
    replaceFileSync(this.#file, JSON.stringify(settings), { mode: 0o600 });
  }

  #readSettings(): LoginSettings | null {
    return parseJson(readTextOrEmptySync(this.#file), LoginSettings);
  }

  #planCommands(): LoginSettings['commands'] {
    const recorded = parseJson(readTextOrEmptySync(join(this.#place.home, APP_COMMAND_FILE)), CommandLine);
    const appCommand = recorded && !findMissingFile(recorded) ? recorded : null;
    return planCommands(
      { ...this.#place, node: process.execPath, appCommand, mount: process.env.APPDIR },
      this.#system,
    );
  }

  async #listActive(): Promise<[LoginPart, LoginEntry][]> {
    const active: [LoginPart, LoginEntry][] = [];
    for (const part of LOGIN_PARTS) {
      const entry = this.#system.entries[part];
      if (entry && (await entry.isOn())) active.push([part, entry]);
    }
    return active;
  }

  async #findProblem(active: [LoginPart, LoginEntry][]): Promise<string | null> {
    for (const [part, entry] of active) {
      const command = this.#readSettings()?.commands[part];
      if (!command)
        return `${entry.place} starts nothing, because ${this.#file} is missing or damaged. ${REPAIR_ADVICE}`;
      const missing = findMissingFile(command);
      if (missing) return `${entry.place} names ${missing}, which is no longer there. ${REPAIR_ADVICE}`;
      const problem = await entry.findProblem?.();
      if (problem) return problem;
    }
    return null;
  }
}
