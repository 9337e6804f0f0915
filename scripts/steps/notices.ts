import { readdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { ROOT } from './run.ts';

export const NOTICES_FILE = 'THIRD-PARTY-NOTICES.txt';

export function formatNotice(title: string, text: string): string {
  return `${'='.repeat(80)}\n${title}\n${'='.repeat(80)}\n\n${text.trim()}\n\n`;
}

/** Returns the folder of the innermost npm package that holds a file, or null for a file of our own. */
export function findPackageFolder(file: string): string | null {
  return /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file.replaceAll('\\', '/').replace(/^\0/, ''))?.[0] ?? null;
}

async function readPackageNotice(folder: string): Promise<string> {
  const { name, version, license, author } = JSON.parse(await readFile(join(folder, 'package.json'), 'utf8'));
  const files = (await readdir(folder, { withFileTypes: true }))
    .filter((entry) => entry.isFile() && /^(licen[cs]e|copying|notice)/i.test(entry.name))
    .map((entry) => entry.name);
  const texts = await Promise.all(files.sort().map((file) => readFile(join(folder, file), 'utf8')));
  if (texts.length === 0 && !license) throw new Error(`${name} states no licence, so it cannot be bundled.`);
  const by = author ? `, by ${author.name ?? author}` : '';
  return formatNotice(
    `${name} ${version}`,
    texts.join('\n') || `Under the licence ${license}${by}. Its package has no text.`,
  );
}

/** Collects the licences of the npm packages that these files belong to. */
export async function collectNotices(files: readonly string[]): Promise<string> {
  const folders = new Set(
    files.flatMap((file) => findPackageFolder(file) ?? []).map((folder) => resolve(ROOT, folder)),
  );
  return [...new Set(await Promise.all([...folders].map(readPackageNotice)))].sort().join('');
}
