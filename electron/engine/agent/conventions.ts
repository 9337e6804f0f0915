import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { type HostFolder, reasonFor } from '../folders/host/folder.ts';
import type { Withholding } from '../folders/host/withhold.ts';
import { ancestorsOf, joinPath, parentOf } from '../folders/names.ts';
import { searchContents } from '../folders/secrets/contents.ts';
import { asFile } from '../folders/version.ts';
import type { Policy } from '../gate/subject.ts';
import { hostNames } from '../gate/verdict/names.ts';
import { obeyedCaution } from '../gate/verdict/obeyed.ts';
import { verdict } from '../gate/verdict/verdict.ts';
import { SCRIPTS } from '../sandbox/sandbox.ts';
import { boundary } from './tools/capture.ts';
import { readable } from './tools/encoding.ts';

const GUIDES = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md'];
/** The last lets a folder that holds only skills be connected, read-only, to any project. */
const SKILL_PLACES = ['.agents/skills', '.claude/skills', '.github/skills', 'skills', ''];
const LARGEST_FILE = 1024 * 1024;
const LONGEST_GUIDE = 32_000;
const MOST_SKILLS = 100;
const MOST_CANDIDATES = 500;
const MOST_LINKS = 8;
const LINKED = '[It is a link. Read it with read_file before you begin.]';

/** Each `path` is in the sandbox, or says that it is not. */
export interface Conventions {
  guides: { path: string; text: string }[];
  skills: { path: string; name: string; description: string }[];
}

export interface Source {
  host: HostFolder;
  guestPath: string;
  withholding: Withholding;
  /** For a folder below the top of its repository: the top, and the way down from there, such as `apps/web/`. */
  above?: { host: HostFolder; withholding: Withholding; prefix: string };
}

const Header = z.object({
  name: z.string().trim().min(1).max(64).optional(),
  description: z.string().trim().min(1),
  'disable-model-invocation': z.boolean().optional(),
});

/** Null unless the text begins with a skill's header. */
function skillIn(text: string, path: string): Conventions['skills'][number] | null {
  const header = /^---[ \t]*\r?\n(.*?)\r?\n---/s.exec(text.slice(0, 16_000))?.[1] ?? '';
  let fields: unknown;
  try {
    fields = parse(header, { maxAliasCount: 0, logLevel: 'error' });
  } catch {
    // Many skills have a bare colon in their description, which other agents forgive.
    fields = Object.fromEntries([...header.matchAll(/^(name|description):(.*)$/gm)].map((match) => match.slice(1)));
  }
  const skill = Header.safeParse(fields).data;
  if (!skill || skill['disable-model-invocation']) return null;
  const description = skill.description.replace(/\s+/g, ' ').slice(0, 1024).toWellFormed();
  return { path, name: (skill.name ?? posix.basename(posix.dirname(path))).replace(/\s+/g, ' '), description };
}

/** Reads only what also goes into the copy, and what the agent may read there unasked. */
class Reader {
  readonly #source: Source;
  /** Null for files that are not in the copy. */
  readonly #policy: Policy | null;

  constructor(source: Source, policy: Policy | null) {
    this.#source = source;
    this.#policy = policy;
  }

  async text(path: string): Promise<{ path: string; text: string } | null> {
    const { host, guestPath, withholding } = this.#source;
    try {
      const real = await this.#resolve(path);
      const stats = real === null ? null : await host.stat(real);
      if (real === null || !stats?.isFile() || stats.size > LARGEST_FILE) return null;
      const target = `${guestPath}/${real}`;
      const policy = this.#policy;
      if (policy && verdict({ class: 'read', tool: 'read_file', target }, policy).effect !== 'allow') return null;
      // Behind a link may lie an ordinary file, to which the agent's changes can be applied unasked.
      if (!obeyedCaution(hostNames(real), false)) return policy && { path: `${guestPath}/${path}`, text: LINKED };
      const file = asFile((await host.observe(real, stats)).version);
      const bytes = file && Buffer.concat(await Array.fromAsync(host.read(real, file)));
      if (!bytes || (!withholding.isLetIn(real) && (await searchContents(bytes)))) return null;
      const text = readable(bytes)?.text;
      return text?.trim() ? { path: `${guestPath}/${path}`, text } : null;
    } catch (error) {
      reasonFor(error);
      return null;
    }
  }

  async list(directory: string): Promise<string[]> {
    try {
      const real = await this.#resolve(directory);
      return real === null ? [] : (await this.#source.host.list(real)).sort().slice(0, MOST_CANDIDATES);
    } catch (error) {
      reasonFor(error);
      return [];
    }
  }

  /** Follows links only while they stay in the folder and among what is let in. */
  async #resolve(path: string): Promise<string | null> {
    const { host, withholding } = this.#source;
    const names = path.split('/');
    let at = '';
    for (let links = 0; names.length > 0; ) {
      const name = names.shift();
      if (!name || name === '.') continue;
      if (name === '..' && at === '') return null;
      at = name === '..' ? parentOf(at) : joinPath(at, name);
      if (name === '..') continue;
      const stats = await host.stat(at);
      if (!stats || withholding.why(at, stats.isDirectory())) return null;
      if (!stats.isSymbolicLink()) continue;
      const target = await host.io.readlink(host.at(at), 'utf8');
      if (++links > MOST_LINKS || target.startsWith('/')) return null;
      names.unshift(...target.split('/'));
      at = parentOf(at);
    }
    return at;
  }
}

function shortened(guide: Conventions['guides'][number], length: number): Conventions['guides'][number] {
  if (guide.text.length <= length) return guide;
  const text = `${guide.text.slice(0, boundary(guide.text, length))}\n[The rest is left out. Read it with read_file.]`;
  return { ...guide, text };
}

/** They lead every request and are never summarised, so they get about a fifth of a context of this many tokens. */
export function fitted({ guides, skills }: Conventions, context: number): Conventions {
  let room = Math.floor(context * 0.25);
  const listed = skills.filter(({ name, description, path }) => {
    room -= name.length + description.length + path.length;
    return room >= 0;
  });
  return {
    guides: guides.map((guide) => shortened(guide, Math.floor((context * 0.5) / guides.length))),
    skills: listed,
  };
}

export function builtInSkills(guestScripts: string): Conventions['skills'] {
  return readdirSync(join(guestScripts, 'skills')).flatMap((name) => {
    const path = `skills/${name}/SKILL.md`;
    return skillIn(readFileSync(join(guestScripts, path), 'utf8'), `${SCRIPTS}/${path}`) ?? [];
  });
}

async function guideIn(reader: Reader, folder: string): Promise<Conventions['guides']> {
  const found = await Promise.all(GUIDES.map((path) => reader.text(joinPath(folder, path))));
  const guide = found.find((each) => each !== null);
  return guide ? [shortened({ ...guide, text: guide.text.trim() }, LONGEST_GUIDE)] : [];
}

/** The guides of a package's repository hold for the package too. The outermost comes first. */
async function guidesAbove({ above }: Source): Promise<Conventions['guides']> {
  if (!above) return [];
  const reader = new Reader({ ...above, guestPath: "(the user's repository, outside your copy)" }, null);
  const folders = ['', ...ancestorsOf(above.prefix.slice(0, -1))];
  return (await Promise.all(folders.map((folder) => guideIn(reader, folder)))).flat();
}

/** They come from the real folders and not from the copies, so that an agent cannot write its own instructions. */
export async function readConventions(
  sources: readonly Source[],
  policy: Policy,
  builtIn: Conventions['skills'],
): Promise<Conventions> {
  const guides: Conventions['guides'] = [];
  const skills = new Map<string, Conventions['skills'][number]>();
  for (const source of sources) {
    const reader = new Reader(source, policy);
    guides.push(...(await guidesAbove(source)), ...(await guideIn(reader, '')));
    const folders = [''];
    for (const place of SKILL_PLACES) folders.push(...(await reader.list(place)).map((name) => joinPath(place, name)));
    for (const file of await Promise.all(folders.map((folder) => reader.text(joinPath(folder, 'SKILL.md'))))) {
      const skill = file && skillIn(file.text, file.path);
      if (skill && !skills.has(skill.name) && skills.size < MOST_SKILLS) skills.set(skill.name, skill);
    }
  }
  return { guides, skills: [...skills.values(), ...builtIn.filter(({ name }) => !skills.has(name))] };
}
