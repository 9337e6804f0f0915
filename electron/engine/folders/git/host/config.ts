import { resolve } from 'node:path';
import { getUserGitFile, readConfigFiles, resolveConfigPath } from './config-files.ts';
import { configOverrides, gitFields, joinWithNuls } from './run.ts';

const GIT_TIMEOUT_MS = 60_000;

/** A clean and smudge filter that the user has configured. */
export interface GitFilter {
  name: string;
  /** The filter's commands, under the keys `clean`, `smudge` and `process`. */
  commands: ReadonlyMap<string, string>;
}

/** Whether a filter only replaces a large file with a pointer, as Git LFS does. */
export function isForLargeFiles({ commands }: GitFilter): boolean {
  return [...commands.values()].some((command) => /\bgit[- ](lfs|annex|fat)\b/.test(command));
}

/** The git settings that are in force in one work tree. */
export class GitConfig {
  /** The entries are in the order in which git reads them. Sections and keys are in lower case. */
  readonly entries: readonly (readonly [string, string])[];
  /** The files that the settings were read from. */
  readonly files: readonly string[];
  readonly #top: string;

  private constructor(top: string, entries: [string, string][], files: string[]) {
    this.#top = top;
    this.entries = entries;
    this.files = files;
  }

  static async read(top: string): Promise<GitConfig> {
    const signal = AbortSignal.timeout(GIT_TIMEOUT_MS);
    const fields = await gitFields(top, ['config', '--list', '--show-origin', '-z'], { signal });
    const entries: [string, string][] = [];
    const files = new Set<string>();
    for (let at = 0; at < fields.length; at += 2) {
      const [, name = '', value = 'true'] = /^([^\n]*)(?:\n(.*))?$/s.exec(fields[at + 1] ?? '') ?? [];
      entries.push([name, value]);
      files.add(resolve(top, (fields[at] ?? '').replace(/^file:/, '')));
    }
    return new GitConfig(top, entries, [...files]);
  }

  /** Reads the settings without git, as `readConfigFiles` does. Use them only to decide what to withhold. */
  static readWithoutGit(top: string, commonDirectory: string | null): GitConfig {
    return new GitConfig(top, readConfigFiles(commonDirectory), []);
  }

  get(name: string): string | undefined {
    return this.entries.findLast(([each]) => each === name)?.[1];
  }

  isOn(name: string, otherwise = false): boolean {
    const value = this.get(name);
    return value === undefined ? otherwise : !/^(false|no|off|0|)$/i.test(value);
  }

  /**
   * Returns the file that a setting names. If it is unset, the result is `defaultName` in the user's git config
   * directory.
   */
  file(name: string, defaultName: string): string {
    return resolveConfigPath(this.#top, this.get(name) ?? getUserGitFile(defaultName));
  }

  /** Like `file`, but lists every file that the setting has named, the one that wins first, and then the default. */
  allFiles(name: string, defaultName: string): string[] {
    const values = this.entries.flatMap(([each, value]) => (each === name && value ? value : [])).reverse();
    return [...new Set([...values, getUserGitFile(defaultName)].map((path) => resolveConfigPath(this.#top, path)))];
  }

  /** Lists the subsections of a section, such as the names of the remotes. */
  subsections(section: string): string[] {
    const pattern = new RegExp(`^${section}\\.(.+)\\.[^.]+$`);
    return [...new Set(this.entries.flatMap(([name]) => pattern.exec(name)?.[1] ?? []))];
  }

  get filters(): GitFilter[] {
    return this.subsections('filter').flatMap((name) => {
      const kinds = ['clean', 'smudge', 'process'].filter((kind) => this.get(`filter.${name}.${kind}`));
      const commands = new Map(kinds.map((kind) => [kind, this.get(`filter.${name}.${kind}`) as string]));
      return commands.size > 0 ? { name, commands } : [];
    });
  }

  /** Environment variables under which git runs no filter, whatever a .gitattributes says. */
  get withoutFilters(): Record<string, string> {
    const keys = ['clean', 'smudge', 'process', 'required'];
    return configOverrides(
      this.filters.flatMap(({ name }) => keys.map((key) => [`filter.${name}.${key}`, ''] as const)),
    );
  }
}

/**
 * Maps those of these paths that have a filter to its name, without running it. The attributes are read from the real
 * folder, or with `--cached` from the index.
 */
export async function readFilterNames(
  directory: string,
  paths: readonly string[],
  ...options: string[]
): Promise<Map<string, string>> {
  const input = [joinWithNuls(paths)];
  const fields = await gitFields(directory, ['check-attr', ...options, '-z', '--stdin', 'filter'], { input });
  const named = paths.map((path, index) => [path, fields[index * 3 + 2] ?? 'unset'] as const);
  return new Map(named.filter(([, name]) => !['unspecified', 'unset', 'set'].includes(name)));
}
