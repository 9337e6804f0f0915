// The user's hook runs on the host by itself, so a change to what it runs must never be applied unasked.
import { lstatSync, readlinkSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, parse, sep } from 'node:path';
import { splitCommandLine } from '../../../protocol/text/split-command-line.ts';
import { orNull } from '../../base/errors.ts';
import { toFoldedSegments } from '../../gate/verdict/path-folding.ts';
import type { StoredHook } from '../../store/hook.ts';

const CAUTION =
  'Your hook may run or load this, on your computer and without asking. To end this question, keep the files that the hook names in a folder of their own.';

const MAX_LINKS = 40;
const SEPARATOR = sep === '/' ? /\// : /[\\/]/;

/** Lists every piece of a shell line that could be a path. It errs on the side of too many. */
function listWords(line: string): string[] {
  const quoted = [...line.matchAll(/"([^"]*)"|'([^']*)'/g)].map(([, double, single]) => double ?? single ?? '');
  const commands = [line, ...line.split(/[;&|<>()`=]/)];
  const split = commands.flatMap((command) => orNull(() => splitCommandLine(command)) ?? []);
  // A word with spaces may be a line for another shell.
  const inner = split.filter((word) => /\s/.test(word) && word.length < line.trim().length).flatMap(listWords);
  return [...new Set([...quoted, ...split, ...inner, ...line.split(/[\s;&|<>()`"'=@:,]/)])];
}

function expand(word: string): string {
  return word
    .replace(/^~(?=$|[\\/])/, homedir)
    .replace(
      /\$\{(\w+)\}|\$(\w+)|%(\w+)%/g,
      (all, a?: string, b?: string, c?: string) => process.env[a ?? b ?? c ?? ''] ?? all,
    );
}

/** Follows a path as the system would. Returns the real path of each link on the way, and last that of its end. */
function trace(path: string): string[] {
  const links: string[] = [];
  let at = parse(path).root;
  const names = path.slice(at.length).split(SEPARATOR);
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    const next = join(at, name);
    const isLink =
      links.length < MAX_LINKS && orNull(() => lstatSync(next, { throwIfNoEntry: false })?.isSymbolicLink());
    const target = isLink ? orNull(() => readlinkSync(next)) : null;
    if (target === null) {
      at = next;
      continue;
    }
    links.push(next);
    const { root } = parse(target);
    at = root || at;
    names.unshift(...target.slice(root.length).split(SEPARATOR));
  }
  return [...links, at];
}

function exists(path: string): boolean {
  return Boolean(orNull(() => lstatSync(path, { throwIfNoEntry: false })));
}

function isDirectory(path: string): boolean {
  return orNull(() => statSync(path).isDirectory()) ?? false;
}

/** A program can load the files beside it, as Python does, so a named file stands for its whole folder. */
function listGuardedPlaces({ command, searchPath }: StoredHook): string[] {
  const words = listWords(command).map(expand);
  const absolute = words.filter((word) => isAbsolute(word));
  const relative = words.filter((word) => word !== '' && !isAbsolute(word));
  // A relative path may start from any folder that the line names, and a program on the search path may be a link.
  const bases = [...absolute.filter(isDirectory), ...searchPath];
  const found = bases.flatMap((base) => relative.map((word) => `${base}${sep}${word}`));
  return [...absolute, ...searchPath, ...found.filter(exists)].flatMap((path) => {
    const way = trace(path);
    const end = way.pop() as string;
    const namesFile = exists(end) ? !isDirectory(end) : /[*?[]/.test(end);
    return [...way, namesFile ? dirname(end) : end];
  });
}

function startsWith(names: readonly string[], start: readonly string[]): boolean {
  return start.every((name, index) => names[index] === name);
}

/**
 * Returns a function that gives the cautions for a path of the connected folder `root`. A guarded folder that holds
 * `root` does not count, or a script in the home folder would put every change in question.
 */
export function createHookCautions(hook: StoredHook | null): (root: string, path: string) => string[] {
  if (!hook) return () => [];
  const toNames = (path: string): string[] => toFoldedSegments(path).filter(Boolean);
  const places = [...new Set(listGuardedPlaces(hook))].map(toNames);
  return (root, path) => {
    const rootNames = toNames(root);
    const names = [...rootNames, ...toNames(path)];
    const isGuarded = places.some(
      (place) => startsWith(place, rootNames) && (startsWith(names, place) || startsWith(place, names)),
    );
    return isGuarded ? [CAUTION] : [];
  };
}
