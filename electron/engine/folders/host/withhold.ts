import { lstatSync, readFileSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { hostNames, isInGit } from '../../gate/verdict/names.ts';
import type { Database } from '../../store/database.ts';
import { databaseOf } from '../companions.ts';
import { askGit, gitBytes } from '../git/host.ts';
import { ancestorsOf, fromBytes, joinPath, nameOf, parentOf } from '../names.ts';
import { errorCode, type HostFolder } from './folder.ts';
import { Patterns } from './patterns.ts';

export const WHY = {
  git: "Git's own data",
  temporary: 'A temporary or lock file',
  chosen: 'Kept out by you',
  listed: 'Listed in .guesthouseignore',
  secret: 'Likely a secret',
  cache: 'A dependency cache',
  ignored: 'Ignored by git',
} as const;
export type Why = (typeof WHY)[keyof typeof WHY];

export const IGNORE_FILES = ['.gitignore', '.guesthouseignore'];

export const CACHE_NAMES = [
  ...['node_modules', 'bower_components', '.pnpm-store', '.venv', 'venv', '__pycache__', '.tox'],
  ...['.pytest_cache', '.mypy_cache', '.ruff_cache', '.gradle', '.terraform', '.parcel-cache', '.turbo'],
];

const SECRET_NAMES = [
  ...['.env', '.env.*', '*.env', '.envrc', '.dev.vars', '!*.example', '!*.sample', '!*.template', '!*.dist'],
  ...['*.pem', '*.key', '*.p12', '*.pfx', '*.p8', '*.ppk', '*.jks', '*.keystore', '*.kdbx', '*.tfstate', '*.tfstate.*'],
  ...[
    'id_rsa',
    'id_dsa',
    'id_ecdsa',
    'id_ed25519',
    'id_ecdsa_sk',
    'id_ed25519_sk',
    '.ssh',
    '.gnupg',
    '.aws',
    '.azure',
    '.kube',
  ],
  ...['.netrc', '_netrc', '.npmrc', '.pypirc', '.pgpass', '.git-credentials', '.htpasswd', '.vault-token', '*.token'],
  ...['credentials', 'credentials.json', 'token.json', 'secrets.json', 'secrets.y*ml', 'secrets.toml'],
  ...['client_secret*.json', 'service-account*.json', '!credentials/'],
];
const SECRETS = new Patterns(SECRET_NAMES.join('\n'), true);

/** Ours while we write, and those of office programs while a document is open. */
const TEMPORARY = /^(\.guesthouse-.*\.tmp|~\$.*\.\w+|\.~lock\..*#|\.DS_Store)$/s;

export type Overrides = ReadonlyMap<string, 'include' | 'exclude'>;

export function overridesOf(db: Database, folder: string): Overrides {
  const sql = 'SELECT path, choice FROM overrides WHERE folder = ? ORDER BY path';
  return new Map(
    db.all<{ path: string; choice: 'include' | 'exclude' }>(sql, folder).map((row) => [row.path, row.choice]),
  );
}

/** Patterns from outside the folder, with the way from where they hold down to the folder. */
interface OuterRules {
  prefix: string;
  rules: Patterns;
}

function readRules(path: string | Buffer, ignorecase: boolean): Patterns | null {
  try {
    if (!lstatSync(path).isFile()) return null;
    return new Patterns(fromBytes(readFileSync(path)), ignorecase);
  } catch (error) {
    if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return null;
    // Rules that cannot be read might keep anything out, so they keep everything out.
    return new Patterns('*', false);
  }
}

export function isPrivateReason(why: Why | null): boolean {
  return why === WHY.secret || why === WHY.listed || why === WHY.chosen;
}

/** Decides which paths stay out of a copy. It reads only the host's files, so the agent has no say in it. */
export class Withholding {
  readonly #host: HostFolder;
  readonly #overrides: Overrides;
  /** The directories that lead to a path that an override lets in. */
  readonly #leadIn: Set<string>;
  /** Paths that git tracks, with their directories. */
  readonly #tracked = new Set<string>();
  readonly #outer: OuterRules[] = [];
  readonly #files = new Map<string, Patterns | null>();
  readonly #directories = new Map<string, Why | null>();
  #ignorecase = false;

  private constructor(host: HostFolder, overrides: Overrides) {
    this.#host = host;
    this.#overrides = overrides;
    this.#leadIn = new Set([...overrides].flatMap(([path, choice]) => (choice === 'include' ? ancestorsOf(path) : [])));
  }

  static async load(host: HostFolder, overrides: Overrides): Promise<Withholding> {
    const withholding = new Withholding(host, overrides);
    await withholding.#readRepository();
    return withholding;
  }

  /**
   * Why a path stays out, or null when it goes in. A database's side file has part of its rows, so it goes where the
   * database does, whatever git ignores. `hasFile` tells whether there is such a database.
   */
  why(path: string, directory: boolean, hasFile = (other: string): boolean => this.#hasFile(other)): Why | null {
    const why = this.#own(path, directory);
    const followsDatabase = !directory && (why === null || why === WHY.ignored) && !this.#overrides.has(path);
    const database = followsDatabase && databaseOf(path);
    if (database && hasFile(database)) {
      const its = this.why(database, false, hasFile);
      if (!this.#tracked.has(path) || isPrivateReason(its)) return its;
    }
    if (why === null || (directory && why !== WHY.git && this.#leadIn.has(path))) return null;
    return this.#tracked.has(path) && (why === WHY.cache || why === WHY.ignored) ? null : why;
  }

  /** Whether it stays out for what it may hold, so that git's history of it must stay out too. */
  isPrivate(path: string): boolean {
    return isPrivateReason(this.#own(path, false)) || isPrivateReason(this.why(path, false));
  }

  #hasFile(path: string): boolean {
    try {
      return lstatSync(this.#host.at(path)).isFile();
    } catch {
      return false;
    }
  }

  /** The reason that a path has or inherits, before tracked files and the ways to overrides are let through. */
  #own(path: string, directory: boolean): Why | null {
    const name = nameOf(path);
    const parent = parentOf(path);
    if (parent && !this.#directories.has(parent)) this.#directories.set(parent, this.#own(parent, true));
    const inherited = this.#directories.get(parent) ?? null;
    if (inherited === WHY.git || isInGit(hostNames(name))) return WHY.git;
    if (TEMPORARY.test(name)) return WHY.temporary;
    const choice = this.#overrides.get(path);
    if (choice) return choice === 'include' ? null : WHY.chosen;
    if (inherited && inherited !== WHY.cache && inherited !== WHY.ignored) return inherited;
    if (this.#matches('.guesthouseignore', path, directory, [])) return WHY.listed;
    if (SECRETS.verdict(directory ? `${name}/` : name) && !this.#isHarmless(path)) return WHY.secret;
    if (inherited) return inherited;
    if (directory && CACHE_NAMES.includes(name)) return WHY.cache;
    return this.#matches('.gitignore', path, directory, this.#outer) ? WHY.ignored : null;
  }

  /** Some names are a secret only sometimes: an .npmrc with no token, or a Keynote presentation. */
  #isHarmless(path: string): boolean {
    const name = nameOf(path).toLowerCase();
    if (name !== '.npmrc' && !name.endsWith('.key')) return false;
    try {
      const stats = lstatSync(this.#host.at(path));
      if (name !== '.npmrc') return stats.isFile() && stats.size > 100_000;
      return (
        stats.isFile() &&
        stats.size < 100_000 &&
        !/_auth|_password|\/\/.*@|key\s*=/i.test(readFileSync(this.#host.at(path), 'utf8'))
      );
    } catch {
      return false;
    }
  }

  /** As in git, the deepest file that has a word on a path decides. */
  #matches(file: string, path: string, directory: boolean, outer: readonly OuterRules[]): boolean {
    const spelled = directory ? `${path}/` : path;
    const letIn = ancestorsOf(path).some((parent) => this.#overrides.get(parent) === 'include');
    const layers = ['', ...ancestorsOf(path)].reverse().map((place) => {
      const source = joinPath(place, file);
      if (!this.#files.has(source)) {
        this.#files.set(source, readRules(this.#host.at(source), this.#ignorecase || file !== '.gitignore'));
      }
      return { rules: this.#files.get(source), relative: place ? spelled.slice(place.length + 1) : spelled };
    });
    for (const { rules, relative } of [
      ...layers,
      ...outer.map((o) => ({ rules: o.rules, relative: o.prefix + spelled })),
    ]) {
      // The user has let in a folder that these rules keep out, so they have no more to say below it.
      if (!rules || (letIn && rules.coversParent(relative))) continue;
      const ignored = rules.verdict(relative);
      if (ignored !== null) return ignored;
    }
    return false;
  }

  async #readRepository(): Promise<void> {
    const { root } = this.#host;
    const facts = await askGit(root, 'rev-parse', '--show-prefix', '--git-path', 'info/exclude');
    if (facts === null) return;
    const [prefix = '', exclude = ''] = facts.split('\n');
    const [tracked, global, ignorecase] = await Promise.all([
      gitBytes(root, ['ls-files', '-z']).catch(() => Buffer.alloc(0)),
      askGit(root, 'config', '--path', 'core.excludesFile'),
      askGit(root, 'config', '--bool', 'core.ignorecase'),
    ]);
    this.#ignorecase = ignorecase === 'true';
    for (const path of fromBytes(tracked).split('\0')) {
      for (let at = path; at && !this.#tracked.has(at); at = parentOf(at)) this.#tracked.add(at);
    }
    // A folder with nothing tracked that merely lies in a repository, such as a home folder's, is not ruled by it.
    if (prefix && this.#tracked.size === 0) return;

    const parts = prefix.split('/').slice(0, -1);
    const sources = parts.map((_, up) => [
      join(root, '../'.repeat(up + 1), '.gitignore'),
      `${parts.slice(-up - 1).join('/')}/`,
    ]);
    const usualGlobal = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git', 'ignore');
    for (const [path = '', way = ''] of [
      ...sources,
      [resolve(root, exclude), prefix],
      [global ?? usualGlobal, prefix],
    ]) {
      const rules = readRules(await realpath(path).catch(() => path), this.#ignorecase);
      if (rules) this.#outer.push({ prefix: way, rules });
    }
  }
}
