import { realpath, stat } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { Database } from '../../store/database.ts';
import { GUEST_HOME, GUEST_WORK } from '../sandbox.ts';
import { isWithin, tryRealPath } from './visibility.ts';

const SETTING = 'toolchains';
const MAX_TOOLCHAINS = 32;

/** Services keep their sockets in these folders, and a socket accepts connections even on a read-only mount. */
const SYSTEM_STATE_FOLDERS = ['/proc', '/sys', '/dev', '/run', '/var/run', '/var/tmp', '/etc'];
const SECRET_HOME_PATHS = [
  '.ssh',
  '.gnupg',
  '.aws',
  '.azure',
  '.kube',
  '.docker',
  '.config',
  '.local/share/keyrings',
  'Library/Keychains',
  'Library/Application Support',
  '.password-store',
  '.mozilla',
  // These files lie beside tools that people will want to add, such as ~/.cargo/bin.
  '.cargo/credentials.toml',
  '.m2/settings.xml',
  '.gradle/gradle.properties',
  '.gem/credentials',
];

export function readToolchains(db: Database): string[] {
  return JSON.parse(db.getSetting(SETTING) ?? '[]');
}

/** Returns why the folder at this real path must not be shown to a fence, or null if it may be. */
export function findToolchainRefusal(
  path: string,
  appFolders: Readonly<Record<string, string>>,
  home: string = homedir(),
): string | null {
  const real = (folder: string): string => tryRealPath(folder) ?? folder;
  const whole = { 'your whole home folder': home, 'the folder of temporary files': tmpdir(), '/tmp': '/tmp' };
  for (const [name, folder] of Object.entries(whole))
    if (isWithin(real(folder), path)) return `it would expose ${name}`;
  const forbidden = [
    ...Object.entries(appFolders),
    ...SYSTEM_STATE_FOLDERS.map((folder) => [`the system's ${folder}`, folder] as const),
    ...SECRET_HOME_PATHS.map((folder) => [`~/${folder}, which may hold credentials`, join(home, folder)] as const),
  ];
  for (const [name, folder] of forbidden)
    if (isWithin(real(folder), path) || isWithin(path, real(folder))) return `it would expose ${name}`;
  const taken =
    process.platform === 'linux' &&
    [GUEST_WORK, GUEST_HOME].find((folder) => isWithin(folder, path) || isWithin(path, folder));
  return taken ? `a fence has a folder of its own at ${taken}` : null;
}

export async function addToolchain(
  db: Database,
  given: string,
  appFolders: Readonly<Record<string, string>>,
): Promise<string> {
  const wanted = given.replace(/^~(?=\/|$)/, () => homedir());
  if (!isAbsolute(wanted))
    throw new Failure('usage', `Give the folder's whole path, such as ~/.rustup, and not "${given}".`);
  const path = await realpath(wanted).catch(() => null);
  if (path === null || !(await stat(path)).isDirectory())
    throw new Failure('folder_missing', `${wanted} is not a folder.`);
  const refusal = findToolchainRefusal(path, appFolders);
  if (refusal)
    throw new Failure(
      'folder_refused',
      `${path} cannot be a toolchain folder: ${refusal}. Choose the tool's own folder.`,
    );
  const all = [...new Set([...readToolchains(db), path])];
  if (all.length > MAX_TOOLCHAINS)
    throw new Failure('usage', `There can be ${MAX_TOOLCHAINS} toolchain folders. Remove one first.`);
  db.saveSetting(SETTING, JSON.stringify(all));
  return path;
}

export function removeToolchain(db: Database, given: string): string {
  const all = readToolchains(db);
  const path = [given, tryRealPath(given)].find((each) => each !== null && all.includes(each));
  if (!path) throw new Failure('not_found', `${given} is not a toolchain folder.`);
  const rest = all.filter((each) => each !== path);
  db.saveSetting(SETTING, JSON.stringify(rest));
  return path;
}
