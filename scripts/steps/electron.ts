import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run, say } from './run.ts';
import { library, type Need } from './system.ts';

const PACKAGE = join(ROOT, 'node_modules', 'electron');
const FAILED = join(PACKAGE, '.download-failed');
const PROGRAMS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'Electron.app/Contents/MacOS/Electron',
  win32: 'electron.exe',
};
const RETRY_AFTER_MS = 60 * 60 * 1000;

const LIBRARIES: Need[] = [
  library('libgtk-3.so.0', 'libgtk-3-0', "draws the app's window"),
  library('libnss3.so', 'libnss3', 'needed by Electron'),
  library('libasound.so.2', 'libasound2', 'needed by Electron'),
  library('libgbm.so.1', 'libgbm1', 'needed by Electron'),
];
export const WINDOW_NEEDS = process.platform === 'linux' ? LIBRARIES : [];

function installed(): string | null {
  const nameFile = join(PACKAGE, 'path.txt');
  const name = existsSync(nameFile) ? readFileSync(nameFile, 'utf8') : (PROGRAMS[process.platform] ?? 'electron');
  const path = join(process.env.ELECTRON_OVERRIDE_DIST_PATH || join(PACKAGE, 'dist'), name);
  return existsSync(path) ? path : null;
}

/** Returns the path of Electron, downloading it if necessary, or null. A failed download is not retried for an hour. */
export async function findElectron(): Promise<string | null> {
  if (installed() || process.env.ELECTRON_OVERRIDE_DIST_PATH) return installed();
  if (existsSync(FAILED) && Date.now() - statSync(FAILED).mtimeMs < RETRY_AFTER_MS) return null;
  say('Downloading Electron...');
  await run(process.execPath, [join(PACKAGE, 'install.js')], { stdio: 'ignore', timeout: 10 * 60 * 1000 });
  if (!installed()) writeFileSync(FAILED, '');
  return installed();
}
