import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

function getDefaultFolder(mac: string, windows: string, xdgVariable: string, xdgDefault: string): string {
  if (process.platform === 'darwin') return join(homedir(), 'Library', mac, 'Guesthouse');
  if (process.platform === 'win32') return join(process.env.LOCALAPPDATA ?? homedir(), 'Guesthouse', windows);
  return join(process.env[xdgVariable] || join(homedir(), xdgDefault), 'guesthouse');
}

export function getDataFolder(): string {
  return resolve(
    process.env.GUESTHOUSE_HOME || getDefaultFolder('Application Support', 'Data', 'XDG_DATA_HOME', '.local/share'),
  );
}

export function getCacheFolder(): string {
  return resolve(process.env.GUESTHOUSE_CACHE || getDefaultFolder('Caches', 'Cache', 'XDG_CACHE_HOME', '.cache'));
}
