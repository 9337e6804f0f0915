import { _electron } from '@playwright/test';
import { isAlive, ROOT, until } from '../support/world.ts';

export const ELECTRON = process.env.GUESTHOUSE_TEST_ELECTRON;
export const NO_ELECTRON = 'GUESTHOUSE_TEST_ELECTRON names no Electron.';
/** Chromium refuses to start as root with its own sandbox on. */
export const APP_ARGUMENTS = [...(process.getuid() === 0 ? ['--no-sandbox'] : []), ROOT];

/** Starts the desktop app. `inShell` runs a function in its main process, with the `electron` module and one value. */
export async function launchApp(env, ...more) {
  const app = await _electron.launch({ executablePath: ELECTRON, args: [...APP_ARGUMENTS, ...more], env });
  const shell = app.process();
  return {
    app,
    shell,
    // Older versions of Electron hand Playwright's callback an empty module.
    inShell: (work, value?) =>
      app.evaluate(
        (given, [source, argument]) =>
          new Function(`return ${source}`)()(given?.app ? given : process.mainModule.require('electron'), argument),
        [work.toString(), value],
      ),
    /** Ends the app without quitting it, which would stop an engine that other tests may share. */
    async kill() {
      shell.kill('SIGKILL');
      await until(() => !isAlive(shell.pid));
    },
  };
}
