import { hostname, userInfo } from 'node:os';
import type { MachineLogEntry } from '../sandbox/machine-log.ts';

/** These failures concern the hypervisor, the image or the fence. Any other may name the user's folders and files. */
const SANDBOX_FAILURE_CODE = /^(vm_|qemu_|vfkit_|image_|isolation_|sandbox_)/;
const SYSTEM_PATH = /^\/(usr|bin|sbin|lib\w*|etc|dev(?!\/shm\/)|proc|sys|System|opt\/(homebrew|Guesthouse))(\/|$)/;
/** A path may contain spaces, so a match runs up to the punctuation that ends the phrase. */
const PATH = /(?<=^|[\s"'(=])(?:~?\/|[A-Za-z]:\\|\\\\)[^\s"'](?:(?![.,:;)](?:\s|$))[^\n"'])*/g;
const ADDRESS = /(\b[a-z][a-z\d+]*:\/\/)(?!host:port)[^\s"']*[^\s"'.,:;)]/g;

export function omitPrivateDetail(entry: MachineLogEntry): MachineLogEntry {
  const isSafe = entry.event !== 'failed' || SANDBOX_FAILURE_CODE.test(entry.code ?? '');
  // A container's mechanism names its machine, as the user called it.
  const detail = entry.detail.replace(/(?<=kernel of )"[^"]*"/, '[machine]');
  return { ...entry, detail: isSafe ? detail : '[message left out]' };
}

function findIdentifyingNames(): Record<string, string> {
  const proxies = ['https_proxy', 'http_proxy'].flatMap((name) => URL.parse(process.env[name] ?? '')?.host || []);
  const names = { [hostname()]: '[computer]', ...Object.fromEntries(proxies.map((host) => [host, '[proxy]'])) };
  try {
    return { ...names, [userInfo().username]: '[account]' };
  } catch {
    // The account has no entry in the user database, and so no name to hide.
    return names;
  }
}

/** A very common name identifies nobody, and hiding it would garble ordinary words in the report. */
const COMMON_NAME = /^(.{0,3}|root|user|admin|agent|debian|ubuntu|fedora|linux|guesthouse|localhost)$/i;

/**
 * Returns a function that removes from a text whatever shows who the user is and what they work on: paths outside the
 * system's folders, addresses, and the names of the account, the computer and the proxy. `folders` maps each of
 * Guesthouse's own folders to the label that replaces it.
 */
export function createAnonymiser(
  folders: Readonly<Record<string, string>>,
  names = findIdentifyingNames(),
): (text: string) => string {
  const longestFirst = (table: Readonly<Record<string, string>>): [string, string][] =>
    Object.entries(table).sort(([a], [b]) => b.length - a.length);
  const patterns = longestFirst(names)
    .filter(([name]) => !COMMON_NAME.test(name))
    .map(([name, label]) => [new RegExp(`(?<!\\w)${name.replace(/\W/g, '\\$&')}(?!\\w)`, 'gi'), label] as const);
  const hidePaths = (text: string): string =>
    text.replace(PATH, (path) => {
      if (!SYSTEM_PATH.test(path)) return '[path]';
      return path.replace(/(?<=\s).*/s, hidePaths);
    });
  return (text) => {
    const labelled = longestFirst(folders).reduce((rest, [path, label]) => rest.replaceAll(path, label), text);
    const hidden = hidePaths(labelled.replace(ADDRESS, '$1[address]'));
    return patterns.reduce((rest, [pattern, label]) => rest.replace(pattern, label), hidden);
  };
}
