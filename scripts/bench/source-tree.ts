import { copyFileSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { HostFolder } from '../../electron/engine/folders/host/folder.ts';
import { WithholdingRules } from '../../electron/engine/folders/host/withholding/rules.ts';
import { searchContents } from '../../electron/engine/folders/secrets/contents.ts';
import { ROOT } from '../steps/run.ts';

const SOURCE_FILE = /\.([cm]?[jt]sx?|json|md|css|html)$/;
const MAX_FILE_BYTES = 32 * 1024;
/** Every scan hashes files that changed more recently than this, and a real project's files are older. */
export const SETTLING_MS = 3100;

/**
 * Fills a new folder with source files of the installed packages, keeping their directories, in the order of their
 * paths. If there are too few, it copies them again into another directory. None of them is withheld, so Guesthouse and
 * the baseline copy the same files.
 */
export async function createSourceTree(folder: string, count: number): Promise<string> {
  const packages = realpathSync(join(ROOT, 'node_modules'));
  mkdirSync(folder, { recursive: true });
  const rules = await WithholdingRules.load(new HostFolder(folder), []);
  const candidates = readdirSync(packages, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && SOURCE_FILE.test(entry.name))
    .map((entry) => relative(packages, join(entry.parentPath, entry.name)))
    .filter(
      (path) =>
        !path.startsWith('.') && !rules.getReason(path, false) && statSync(join(packages, path)).size <= MAX_FILE_BYTES,
    )
    .sort();
  const paths: string[] = [];
  for (const path of candidates) if (!(await searchContents(readFileSync(join(packages, path))))) paths.push(path);
  for (let at = 0; at < count; at++) {
    const path = paths[at % paths.length] as string;
    const target = join(folder, `part${Math.floor(at / paths.length)}`, path);
    mkdirSync(dirname(target), { recursive: true });
    copyFileSync(join(packages, path), target);
  }
  await sleep(SETTLING_MS);
  return folder;
}
