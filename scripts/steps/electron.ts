import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { log, ROOT, run } from './run.ts';
import { packageForLibrary, type SystemPackage } from './system.ts';

const ELECTRON_PACKAGE = join(ROOT, 'node_modules', 'electron');
const FAILED_DOWNLOAD_MARKER = join(ELECTRON_PACKAGE, '.download-failed');
const PROGRAMS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: 'Electron.app/Contents/MacOS/Electron',
  win32: 'electron.exe',
};
const RETRY_AFTER_MS = 60 * 60 * 1000;

const LIBRARIES: SystemPackage[] = [
  packageForLibrary('libgtk-3.so.0', 'libgtk-3-0', "draws the app's window"),
  packageForLibrary('libnss3.so', 'libnss3', 'needed by Electron'),
  packageForLibrary('libasound.so.2', 'libasound2', 'needed by Electron'),
  packageForLibrary('libgbm.so.1', 'libgbm1', 'needed by Electron'),
];
export const ELECTRON_LIBRARIES = process.platform === 'linux' ? LIBRARIES : [];

function findInstalledElectron(): string | null {
  const nameFile = join(ELECTRON_PACKAGE, 'path.txt');
  const name = existsSync(nameFile) ? readFileSync(nameFile, 'utf8') : (PROGRAMS[process.platform] ?? 'electron');
  const path = join(process.env.ELECTRON_OVERRIDE_DIST_PATH || join(ELECTRON_PACKAGE, 'dist'), name);
  return existsSync(path) ? path : null;
}

/** Returns the path of Electron, downloading it if necessary, or null. A failed download is not retried for an hour. */
export async function findElectron(): Promise<string | null> {
  if (findInstalledElectron() || process.env.ELECTRON_OVERRIDE_DIST_PATH) return findInstalledElectron();
  if (existsSync(FAILED_DOWNLOAD_MARKER) && Date.now() - statSync(FAILED_DOWNLOAD_MARKER).mtimeMs < RETRY_AFTER_MS)
    return null;
  log('Downloading Electron...');
  await run(process.execPath, [join(ELECTRON_PACKAGE, 'install.js')], { stdio: 'ignore', timeout: 10 * 60 * 1000 });
  if (!findInstalledElectron()) writeFileSync(FAILED_DOWNLOAD_MARKER, '');
  return findInstalledElectron();
}
