import type { Dirent } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { joinFirstFew } from '../../base/names.ts';

/** Tools keep their settings near the top of their folder. For example, nvm's are in versions/node/v24/etc. */
const MAX_DEPTH = 5;
const MAX_SETTINGS_BYTES = 256 * 1024;
/** These folders are skipped, since they hold great numbers of files of other people's code. */
const PACKAGE_FOLDER =
  /^(node_modules|(site|dist)-packages|gems|registry|pkgs?|include|src|man|docs?|objects|python[\d.]+)$/;

const CREDENTIAL_FILE =
  /^([._]netrc|\.git-credentials|\.?credentials(\.(toml|json|ya?ml|xml))?|auth\.json|\.pypirc|\.env([.-](?!example|sample).*)?|\.?token|id_(rsa|dsa|ecdsa|ed25519)|settings-security\.xml)$/i;
/** A tool may not work without its settings, so these files are hidden only if they hold a login. */
const SETTINGS_FILE =
  /^(\.?(npm|yarn|conda|gem|mamba)rc(\.ya?ml)?|\.?bunfig\.toml|pip\.(conf|ini)|uv\.toml|(nuget\.)?config(\.(toml|json|ya?ml))?|settings\.(xml|toml)|gradle\.properties|pyvenv\.cfg|activate|env|.*\.(pem|key))$/i;
const LOGIN =
  /:\/\/[^\s/@]+:[^\s/@]+@|(token|passw(or)?d|secret|api_?key|_auth)\w*["']? *[:=] *["']?[^\s"'$]|<password>[^<$]|TextPassword|PRIVATE KEY-----/i;
const COMMENTS = /<!--.*?-->|^\s*[#;][^\n]*/gms;

async function holdsLogin(path: string): Promise<boolean> {
  if ((await stat(path)).size > MAX_SETTINGS_BYTES) return false;
  return LOGIN.test((await readFile(path, 'latin1')).replace(COMMENTS, ''));
}

async function searchFolder(folder: string, depth: number): Promise<string[]> {
  const entries: Dirent[] = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const found = entries.map(async (entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory())
      return depth < MAX_DEPTH && !PACKAGE_FOLDER.test(entry.name) ? searchFolder(path, depth + 1) : [];
    // A socket accepts connections even on a read-only mount. A link is skipped: its target is checked where it lies.
    if (!entry.isFile()) return entry.isSocket() || entry.isFIFO() ? [path] : [];
    const isSecret =
      CREDENTIAL_FILE.test(entry.name) ||
      (SETTINGS_FILE.test(entry.name) && (await holdsLogin(path).catch(() => false)));
    return isSecret ? [path] : [];
  });
  return (await Promise.all(found)).flat();
}

/** Finds the logins, keys and sockets in these toolchain folders, so that the fence can hide them. */
export async function findCredentialFiles(toolchains: readonly string[]): Promise<string[]> {
  return [...new Set((await Promise.all(toolchains.map((folder) => searchFolder(folder, 1)))).flat())].sort();
}

export function describeHiddenCredentials(paths: readonly string[]): string {
  return `These look like credentials or lead to a service, so the fence cannot read them: ${joinFirstFew(paths, 5)}.`;
}
