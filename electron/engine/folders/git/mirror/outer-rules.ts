import { readFile } from 'node:fs/promises';
import { join, matchesGlob } from 'node:path';
import { ancestorsOf, decodePath } from '../../state/paths.ts';
import type { Checkout } from '../host/checkout.ts';
import type { GitConfig } from '../host/config.ts';

/**
 * Returns what remains of a pattern's parts after descending through these folders. With `**` there can be several
 * results.
 */
function remainingPatterns(parts: readonly string[], folders: readonly string[]): (readonly string[])[] {
  const [part, folder] = [parts[0], folders[0]];
  if (part === undefined) return [];
  if (folder === undefined) return [parts];
  if (part === '**')
    return [...remainingPatterns(parts, folders.slice(1)), ...remainingPatterns(parts.slice(1), folders)];
  // Git's wildcards match a leading dot and Node's do not, so both sides get a letter in front.
  return matchesGlob(`x${folder}`, `x${part}`) ? remainingPatterns(parts.slice(1), folders.slice(1)) : [];
}

/**
 * Rewrites the lines of an ignore or attributes file for use in a folder below it. Lines for other folders are dropped.
 */
export function rebaseRuleLines(text: string, prefix: string, kind: 'ignore' | 'attributes'): string[] {
  const folders = prefix.split('/').filter(Boolean);
  const shape = kind === 'ignore' ? /^(!?)(.*?)(\/? *)$/ : /^\s*(")?((?<=")[^"]*|\S*)(.*)$/;
  return text.split(/\r?\n/).flatMap((line) => {
    if (/^\s*(#|$)/.test(line)) return [];
    const [, before = '', pattern = '', after = ''] = shape.exec(line) ?? [];
    if (!pattern.includes('/')) return line;
    return remainingPatterns(pattern.replace(/^\//, '').split('/'), folders).map(
      (rest) => `${before}/${rest.join('/')}${after}`,
    );
  });
}

/**
 * Gathers the ignore and attribute rules that come from outside the copy, as the files that git in the sandbox reads.
 */
export async function readOuterRules(
  { top, prefix, commonDirectory }: Checkout,
  settings: GitConfig,
): Promise<Record<string, string>> {
  const above = prefix ? ['', ...ancestorsOf(prefix.slice(0, -1)).map((folder) => `${folder}/`)] : [];
  const inFolders = (name: string): [string, string][] =>
    above.map((folder) => [join(top, folder, name), prefix.slice(folder.length)]);
  /** The files are in rising order of precedence. Each comes with the path from its own directory down to the copy. */
  const gather = async (kind: 'ignore' | 'attributes', files: readonly [string, string][]): Promise<string> => {
    const texts = await Promise.all(files.map(([file]) => readFile(file).then(decodePath, () => '')));
    const lines = files.flatMap(([, way], index) => rebaseRuleLines(texts[index] ?? '', way, kind));
    return lines.map((line) => `${line}\n`).join('');
  };
  return {
    'guesthouse/ignore': await gather('ignore', [
      [settings.file('core.excludesfile', 'ignore'), prefix],
      [join(commonDirectory, 'info', 'exclude'), prefix],
      ...inFolders('.gitignore'),
    ]),
    'guesthouse/attributes': await gather('attributes', [
      [settings.file('core.attributesfile', 'attributes'), prefix],
      ...inFolders('.gitattributes'),
    ]),
    'info/attributes': await gather('attributes', [[join(commonDirectory, 'info', 'attributes'), prefix]]),
  };
}
