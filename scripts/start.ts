import { join } from 'node:path';
import { Failure } from '../electron/protocol/failure.ts';
import { bundle } from './steps/bundle.ts';
import { ELECTRON_LIBRARIES, findElectron } from './steps/electron.ts';
import { explainElectronSandbox } from './steps/electron-sandbox.ts';
import { log, ROOT, run, runScript } from './steps/run.ts';
import { isRoot } from './steps/system.ts';
import { prepareVm } from './steps/vm.ts';

/** If Electron fails within this time, its window is assumed never to have opened. */
const OPENING_MS = 10_000;

await runScript(async () => {
  const args = process.argv.slice(2);
  const unknown = args.find((arg) => arg !== '--browser');
  if (unknown) throw new Failure('usage', `Unknown option ${unknown}. Use "npm start", or "npm start -- --browser".`);
  const wantsWindow = args.length === 0;
  const hasDisplay = process.platform !== 'linux' || Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);

  await bundle();
  const electron = wantsWindow && hasDisplay ? await findElectron() : null;
  await prepareVm(electron ? ELECTRON_LIBRARIES : []);

  if (electron) {
    const started = Date.now();
    // Chromium refuses to start as root with its own sandbox on.
    const status = await run(electron, isRoot ? ['--no-sandbox', ROOT] : [ROOT]);
    if (status === 0 || Date.now() - started > OPENING_MS) return status;
    log("Electron's window could not open, so Guesthouse runs in your browser instead.");
    const remedy = isRoot ? null : explainElectronSandbox(electron);
    if (remedy) log(`${remedy}\nThen run "npm start" again.`);
  } else if (wantsWindow) {
    const why = hasDisplay ? 'Electron could not be downloaded' : 'There is no display';
    log(`${why}, so Guesthouse runs in your browser instead.`);
  }
  return run(process.execPath, [join(ROOT, 'dist', 'cli.js'), 'serve', ...(hasDisplay ? ['--open'] : [])]);
});
