import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { toBytes } from '../names.ts';
import { gitFields, overriding } from './host.ts';

const PATIENCE_MS = 60_000;

/** A clean and smudge filter that the user has configured. */
export interface Filter {
  name: string;
  /** By `clean`, `smudge` or `process`. */
  commands: ReadonlyMap<string, string>;
}

/** Whether a filter only puts a pointer in the place of a large file. */
export function isForLargeFiles({ commands }: Filter): boolean {
  return [...commands.values()].some((command) => /\bgit[- ](lfs|annex|fat)\b/.test(command));
}

/** Git's settings as they hold in one work tree. */
export class Settings {
  /** In the order in which git reads them. A section and a key are in lower case. */
  readonly entries: readonly (readonly [string, string])[];
  /** The files that they were read from. */
  readonly files: readonly string[];
  readonly #top: string;

  private constructor(top: string, entries: [string, string][], files: string[]) {
    this.#top = top;
    this.entries = entries;
    this.files = files;
  }

  static async read(top: string): Promise<Settings> {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const fields = await gitFields(top, ['config', '--list', '--show-origin', '-z'], { signal });
    const entries: [string, string][] = [];
    const files = new Set<string>();
    for (let at = 0; at < fields.length; at += 2) {
      const [, name = '', value = 'true'] = /^([^\n]*)(?:\n(.*))?$/s.exec(fields[at + 1] ?? '') ?? [];
      entries.push([name, value]);
      files.add(resolve(top, (fields[at] ?? '').replace(/^file:/, '')));
    }
    return new Settings(top, entries, [...files]);
  }

  get(name: string): string | undefined {
    return this.entries.findLast(([each]) => each === name)?.[1];
  }

  isOn(name: string, otherwise = false): boolean {
    const value = this.get(name);
    return value === undefined ? otherwise : !/^(false|no|off|0|)$/i.test(value);
  }

  /** A setting that names a file. `usual` is the name that this has in git's folder of the user's settings. */
  file(name: string, usual: string): string {
    const fallback = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git', usual);
    return resolve(this.#top, this.get(name)?.replace(/^~(?=\/)/, homedir()) ?? fallback);
  }

  /** The names that a section has settings for, such as those of the remotes. */
  namesIn(section: string): string[] {
    const pattern = new RegExp(`^${section}\\.(.+)\\.[^.]+$`);
    return [...new Set(this.entries.flatMap(([name]) => pattern.exec(name)?.[1] ?? []))];
  }

  get filters(): Filter[] {
    return this.namesIn('filter').flatMap((name) => {
      const kinds = ['clean', 'smudge', 'process'].filter((kind) => this.get(`filter.${name}.${kind}`));
      const commands = new Map(kinds.map((kind) => [kind, this.get(`filter.${name}.${kind}`) as string]));
      return commands.size > 0 ? { name, commands } : [];
    });
  }

  /** Variables under which git runs no filter, whatever a .gitattributes says. */
  get withoutFilters(): Record<string, string> {
    const keys = ['clean', 'smudge', 'process', 'required'];
    return overriding(this.filters.flatMap(({ name }) => keys.map((key) => [`filter.${name}.${key}`, ''] as const)));
  }
}

/**
 * By path: the name of the filter, for those of these paths that have one. It runs nothing. The attributes are those in the
 * real folder, or with `--cached` those in the index.
 */
export async function filtersOf(
  directory: string,
  paths: readonly string[],
  ...options: string[]
): Promise<Map<string, string>> {
  const input = [toBytes(paths.map((path) => `${path}\0`).join(''))];
  const fields = await gitFields(directory, ['check-attr', ...options, '-z', '--stdin', 'filter'], { input });
  const named = paths.map((path, index) => [path, fields[index * 3 + 2] ?? 'unset'] as const);
  return new Map(named.filter(([, name]) => !['unspecified', 'unset', 'set'].includes(name)));
}
