import { readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { isAbsent, orNull } from '../../../base/errors.ts';

// These functions read git's settings on a computer where git cannot be asked. They serve only to decide what to
// withhold, so they read too much rather than too little: every conditional include counts as in force.

export type ConfigEntry = [name: string, value: string];

const MAX_INCLUDE_DEPTH = 10;
/** Matches a comment, a section's header, or a key with its value, which can go on after an escaped end of line. */
const TOKEN =
  /[#;].*|\[([\w.-]+)(?:\s+"((?:\\.|[^"\\])*)")?\]|([a-z][\w-]*)[ \t]*(?:=((?:"(?:\\[\s\S]|[^"\\])*"|\\[\s\S]|[^"\\#;\n])*))?/gi;
const ESCAPES: Record<string, string> = { n: '\n', t: '\t', b: '\b', '\n': '' };

function unquote(text: string): string {
  return text.trim().replace(/\\([\s\S])|"/g, (_, escaped = '') => ESCAPES[escaped] ?? escaped);
}

/** Parses the syntax that git-config(1) describes. Sections and keys are returned in lower case. */
export function parseConfig(text: string): ConfigEntry[] {
  const entries: ConfigEntry[] = [];
  let prefix = '';
  for (const [, section, subsection, key, value] of text.replaceAll('\r\n', '\n').matchAll(TOKEN)) {
    if (section) prefix = section.toLowerCase() + (subsection ? `.${subsection.replace(/\\(.)/g, '$1')}` : '');
    else if (key) entries.push([`${prefix}.${key.toLowerCase()}`, value === undefined ? 'true' : unquote(value)]);
  }
  return entries;
}

/** Git for Windows prefers HOME to the profile folder too. */
function getHome(): string {
  return process.env.HOME || homedir();
}

export function resolveConfigPath(directory: string, path: string): string {
  return resolve(directory, path.replace(/^~(?=[\\/])/, getHome));
}

/** Returns the path of a file in the user's own folder of git settings. */
export function getUserGitFile(name: string): string {
  return join(process.env.XDG_CONFIG_HOME || join(getHome(), '.config'), 'git', name);
}

/** A file that does not exist counts as empty. One that cannot be read throws. */
export function readOptionalFile(path: string): string {
  try {
    return readFileSync(path, 'utf8').replace(/^\ufeff/, '');
  } catch (error) {
    if (isAbsent(error)) return '';
    throw error;
  }
}

function readWithIncludes(file: string, depth = 0): ConfigEntry[] {
  return parseConfig(readOptionalFile(file)).flatMap(([name, value]) =>
    /^include(if\..*)?\.path$/.test(name) && value && depth < MAX_INCLUDE_DEPTH
      ? readWithIncludes(resolveConfigPath(dirname(file), value), depth + 1)
      : [[name, value]],
  );
}

/** A submodule's name can have slashes, so its git directory may lie several levels down. */
function listSubmoduleConfigs(folder: string): string[] {
  const entries = orNull(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  if (entries.some((entry) => entry.name === 'HEAD' && entry.isFile()))
    return [join(folder, 'config'), ...listSubmoduleConfigs(join(folder, 'modules'))];
  return entries.flatMap((entry) => (entry.isDirectory() ? listSubmoduleConfigs(join(folder, entry.name)) : []));
}

/**
 * Reads the user's settings, and those of the repository with this git directory and of its submodules. Later entries
 * win. Throws if a file exists and cannot be read.
 */
export function readConfigFiles(commonDirectory: string | null): ConfigEntry[] {
  const { GIT_CONFIG_GLOBAL } = process.env;
  const files = GIT_CONFIG_GLOBAL ? [GIT_CONFIG_GLOBAL] : [getUserGitFile('config'), join(getHome(), '.gitconfig')];
  if (commonDirectory)
    files.push(...listSubmoduleConfigs(join(commonDirectory, 'modules')), join(commonDirectory, 'config'));
  return files.flatMap((file) => readWithIncludes(file));
}
