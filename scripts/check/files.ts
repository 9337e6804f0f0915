import { execFileSync } from 'node:child_process';
import { lstatSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { Failure, getErrorMessage } from '../../electron/protocol/failure.ts';

type Language = 'python' | 'shell';

export const EXEMPT_LIST = 'scripts/check/exempt.txt';

const EXTENSIONS: Record<string, Language> = { '.py': 'python', '.pyi': 'python', '.sh': 'shell', '.bash': 'shell' };

/** These files in vm-images/ have no extension, and are not scripts. */
const GUEST_SETTINGS = ['vm-images/guest/sshd_config', 'vm-images/guest/sudoers'];

function detectLanguage(root: string, path: string): Language | null {
  const byExtension = EXTENSIONS[extname(path)];
  if (byExtension) return byExtension;
  const text = readFileSync(join(root, path), 'utf8');
  const shebang = /^#!.*/.exec(text)?.[0];
  if (shebang) return /\bpython/.test(shebang) ? 'python' : /\b(ba|da|a|k)?sh\b/.test(shebang) ? 'shell' : null;
  // The guest passes most of its scripts to an interpreter by name, so they have neither an extension nor a shebang.
  if (!/^vm-images\/(.*\/)?[^./]+$/.test(path) || GUEST_SETTINGS.includes(path)) return null;
  return /^(\s*#.*\n)*\s*("""|import |from \S+ import )/.test(text) ? 'python' : 'shell';
}

/** Lists the regular files that git tracks or would add, so that a new file is checked before it is committed. */
function listFiles(root: string): string[] {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  try {
    const paths = execFileSync('git', args, { cwd: root, encoding: 'utf8', stdio: 'pipe' }).split('\0');
    return [...new Set(paths)].filter((path) => lstatSync(join(root, path), { throwIfNoEntry: false })?.isFile());
  } catch (error) {
    throw new Failure('usage', `The checks need git and a checkout. ${getErrorMessage(error)}`);
  }
}

/** Finds all Python and shell files of a checkout, as sorted paths from its root. */
export function findScripts(root: string): Record<Language, string[]> {
  const scripts: Record<Language, string[]> = { python: [], shell: [] };
  for (const path of listFiles(root).sort()) {
    const language = detectLanguage(root, path);
    if (language) scripts[language].push(path);
  }
  return scripts;
}

export function readExemptList(root: string): string[] {
  const lines = readFileSync(join(root, EXEMPT_LIST), 'utf8').split(/\r?\n/);
  return lines.filter((line) => line && !line.startsWith('#'));
}

/** Chooses the files for each checker. Tests need no type annotations, so mypy gets only the source. */
export function chooseFiles(root: string): Record<'ruff' | 'mypy' | 'shellcheck', string[]> {
  const exempt = new Set(readExemptList(root));
  const { python, shell } = findScripts(root);
  const ruff = python.filter((path) => !exempt.has(path));
  return {
    ruff,
    mypy: ruff.filter((path) => !/^e2e\/|\/testing\//.test(path)),
    shellcheck: shell.filter((path) => !exempt.has(path)),
  };
}
