import { readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { readAll } from '../../base/streams.ts';
import { describePathError, type HostFolder } from '../../folders/host/folder.ts';
import type { WithholdingRules } from '../../folders/host/withholding/rules.ts';
import { searchContents } from '../../folders/secrets/contents.ts';
import { ancestorsOf, joinPath, parentOf } from '../../folders/state/paths.ts';
import { asFile } from '../../folders/state/version.ts';
import type { Policy } from '../../gate/subject.ts';
import { findAutoExecutedCaution } from '../../gate/verdict/auto-executed-paths.ts';
import { toFoldedSegments } from '../../gate/verdict/path-folding.ts';
import { computeVerdict } from '../../gate/verdict/verdict.ts';
import { GUEST_SCRIPTS } from '../../sandbox/sandbox.ts';
import { toCharBoundary } from '../tools/capture.ts';
import { decodeForDisplay } from '../tools/encoding.ts';
import { type PromptFile, parsePromptFile } from './prompt-file.ts';

const GUIDE_FILES = ['AGENTS.md', 'CLAUDE.md', '.claude/CLAUDE.md'];
/** The empty entry is the folder's root, so that a folder of nothing but skills can be connected to any project. */
const SKILL_DIRECTORIES = ['.agents/skills', '.claude/skills', '.github/skills', 'skills', ''];
const COMMAND_DIRECTORY = '.claude/commands';
const MAX_FILE_BYTES = 1024 * 1024;
const MAX_GUIDE_LENGTH = 32_000;
const MAX_SKILLS = 100;
const MAX_CANDIDATES = 500;
const MAX_LINKS = 8;
const LINK_PLACEHOLDER = '[It is a link. Read it with read_file before you begin.]';

/**
 * A project's instruction files (AGENTS.md, CLAUDE.md) and skills. Each `path` is in the sandbox, or says that it is
 * not.
 */
export interface Conventions {
  guides: Guide[];
  skills: Skill[];
}

interface Guide {
  path: string;
  text: string;
}

interface Skill {
  path: string;
  name: string;
  description: string;
}

export interface ConventionSource {
  host: HostFolder;
  guestPath: string;
  withholding: WithholdingRules;
  /** Set for a subfolder of a repository: the repository's root, and the path down from it, such as `apps/web/`. */
  above?: { host: HostFolder; withholding: WithholdingRules; prefix: string };
}

/** A skill with its whole file, as a slash command needs it. */
export interface SkillFile extends Skill, PromptFile {
  name: string;
  description: string;
}

/** Returns null unless the text begins with a skill's header. */
function parseSkill(text: string, path: string): SkillFile | null {
  const file = parsePromptFile(text);
  if (!file.description) return null;
  return { ...file, path, name: file.name ?? posix.basename(posix.dirname(path)).replace(/\s+/g, ' ') };
}

function listForModel(skills: readonly SkillFile[]): Skill[] {
  return skills
    .filter(({ isForModel }) => isForModel)
    .map(({ path, name, description }) => ({ path, name, description }));
}

/** Reads from a real folder, but only files that also go into the copy and that the agent may read without asking. */
class FolderReader {
  readonly #source: ConventionSource;
  /** The policy is null for files above the copy, to which no path rule applies. */
  readonly #policy: Policy | null;

  constructor(source: ConventionSource, policy: Policy | null) {
    this.#source = source;
    this.#policy = policy;
  }

  async readText(path: string): Promise<Guide | null> {
    const { host, guestPath, withholding } = this.#source;
    try {
      const real = await this.#resolve(path);
      const stats = real === null ? null : await host.stat(real);
      if (real === null || !stats?.isFile() || stats.size > MAX_FILE_BYTES) return null;
      const target = `${guestPath}/${real}`;
      const policy = this.#policy;
      if (policy && computeVerdict({ class: 'read', tool: 'read_file', target }, policy).effect !== 'allow')
        return null;
      // A link may lead to an ordinary file that the agent can change without approval. Such text is not made an
      // instruction.
      if (!findAutoExecutedCaution(toFoldedSegments(real), false))
        return policy && { path: `${guestPath}/${path}`, text: LINK_PLACEHOLDER };
      const file = asFile((await host.observe(real, stats)).version);
      const bytes = file && (await readAll(host.read(real, file)));
      if (!bytes || (!withholding.isIncluded(real) && (await searchContents(bytes)))) return null;
      const text = decodeForDisplay(bytes)?.text;
      return text?.trim() ? { path: `${guestPath}/${path}`, text } : null;
    } catch (error) {
      describePathError(error);
      return null;
    }
  }

  async list(directory: string): Promise<string[]> {
    try {
      const real = await this.#resolve(directory);
      return real === null ? [] : (await this.#source.host.list(real)).sort().slice(0, MAX_CANDIDATES);
    } catch (error) {
      describePathError(error);
      return [];
    }
  }

  /** Resolves a path. Returns null if it leaves the folder or passes through something that is withheld. */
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
      if (!stats || withholding.getReason(at, stats.isDirectory())) return null;
      if (!stats.isSymbolicLink()) continue;
      const target = await host.io.readlink(host.toAbsolute(at), 'utf8');
      if (++links > MAX_LINKS || target.startsWith('/')) return null;
      names.unshift(...target.split('/'));
      at = parentOf(at);
    }
    return at;
  }
}

function truncateGuide(guide: Guide, length: number): Guide {
  if (guide.text.length <= length) return guide;
  const text = `${guide.text.slice(0, toCharBoundary(guide.text, length))}\n[The rest is left out. Read it with read_file.]`;
  return { ...guide, text };
}

/**
 * Shortens guides and skills to about a fifth of a context window of `context` tokens, since they lead every request
 * and are never summarised. The budgets below are in characters.
 */
export function fitConventions({ guides, skills }: Conventions, context: number): Conventions {
  let room = Math.floor(context * 0.25);
  const listed = skills.filter(({ name, description, path }) => {
    room -= name.length + description.length + path.length;
    return room >= 0;
  });
  return {
    guides: guides.map((guide) => truncateGuide(guide, Math.floor((context * 0.5) / guides.length))),
    skills: listed,
  };
}

export function readBuiltInSkills(guestScripts: string): Skill[] {
  const skills = readdirSync(join(guestScripts, 'skills')).flatMap((name) => {
    const path = `skills/${name}/SKILL.md`;
    return parseSkill(readFileSync(join(guestScripts, path), 'utf8'), `${GUEST_SCRIPTS}/${path}`) ?? [];
  });
  return listForModel(skills);
}

async function readGuide(reader: FolderReader, folder: string): Promise<Guide[]> {
  const found = await Promise.all(GUIDE_FILES.map((path) => reader.readText(joinPath(folder, path))));
  const guide = found.find((each) => each !== null);
  return guide ? [truncateGuide({ ...guide, text: guide.text.trim() }, MAX_GUIDE_LENGTH)] : [];
}

/** A repository's guides also apply to a package inside it. The outermost guide comes first. */
async function readParentGuides({ above }: ConventionSource): Promise<Guide[]> {
  if (!above) return [];
  const reader = new FolderReader({ ...above, guestPath: "(the user's repository, outside your copy)" }, null);
  const folders = ['', ...ancestorsOf(above.prefix.slice(0, -1))];
  return (await Promise.all(folders.map((folder) => readGuide(reader, folder)))).flat();
}

/** Reads all of a folder's skills, including those that are hidden from the model. */
export async function readSkillFiles(source: ConventionSource, policy: Policy): Promise<SkillFile[]> {
  const reader = new FolderReader(source, policy);
  const folders = [''];
  for (const place of SKILL_DIRECTORIES)
    folders.push(...(await reader.list(place)).map((name) => joinPath(place, name)));
  const files = await Promise.all(folders.map((folder) => reader.readText(joinPath(folder, 'SKILL.md'))));
  return files.flatMap((file) => (file && parseSkill(file.text, file.path)) ?? []);
}

/** Reads a folder's command files. One in a subfolder, such as `git/tidy.md`, is named `git:tidy`. */
export async function readCommandFiles(
  source: ConventionSource,
  policy: Policy,
): Promise<(PromptFile & { name: string })[]> {
  const reader = new FolderReader(source, policy);
  const paths: string[] = [];
  for (const name of await reader.list(COMMAND_DIRECTORY)) {
    if (name.endsWith('.md')) paths.push(name);
    else paths.push(...(await reader.list(`${COMMAND_DIRECTORY}/${name}`)).map((inner) => `${name}/${inner}`));
  }
  const commands = paths
    .filter((path) => path.endsWith('.md'))
    .slice(0, MAX_CANDIDATES)
    .map(async (path) => {
      const file = await reader.readText(`${COMMAND_DIRECTORY}/${path}`);
      if (!file || file.text === LINK_PLACEHOLDER) return [];
      return { ...parsePromptFile(file.text), name: path.slice(0, -'.md'.length).replace('/', ':') };
    });
  return (await Promise.all(commands)).flat();
}

/**
 * Reads guides and skills from the real folders, not the copies, so that an agent cannot write its own instructions.
 */
export async function readConventions(
  sources: readonly ConventionSource[],
  policy: Policy,
  builtIn: Skill[],
): Promise<Conventions> {
  const guides: Guide[] = [];
  const skills = new Map<string, Skill>();
  for (const source of sources) {
    const reader = new FolderReader(source, policy);
    guides.push(...(await readParentGuides(source)), ...(await readGuide(reader, '')));
    for (const skill of listForModel(await readSkillFiles(source, policy)))
      if (!skills.has(skill.name) && skills.size < MAX_SKILLS) skills.set(skill.name, skill);
  }
  return { guides, skills: [...skills.values(), ...builtIn.filter(({ name }) => !skills.has(name))] };
}
