import { Failure } from '../../../protocol/failure.ts';
import { DEFAULT_MODE } from '../../../protocol/modes.ts';
import { COMPACT_COMMAND, parseSlashCommand, type SlashCommand } from '../../../protocol/slash-commands.ts';
import type { Folder, Isolation } from '../../../protocol/task.ts';
import type { Gate } from '../../gate/gate.ts';
import type { Policy } from '../../gate/subject.ts';
import type { Database } from '../../store/database.ts';
import { findProject } from '../../store/tables/projects.ts';
import { getTask } from '../../store/tables/tasks.ts';
import type { Conventions } from '../prompt/conventions.ts';
import { type ExpandableCommand, listBuiltInSkillCommands, readFolderCommands } from './folder-commands.ts';
import { listSavedPrompts } from './saved-prompts.ts';
import type { CommandSource } from './source.ts';
import { describeTemplate, fillTemplate } from './template.ts';

const COMPACT: SlashCommand = {
  name: COMPACT_COMMAND,
  description: 'Summarise the conversation now, to make room in the context',
  argumentHint: '[what to keep]',
  origin: 'built-in',
};

/** An ACP agent keeps its own context, so the command is only passed on to it. */
const AGENT_COMPACT: SlashCommand = { ...COMPACT, description: "Passed on to the task's agent, which may not have it" };

interface CommandServices {
  db: Database;
  gate: Gate;
  builtInSkills: Conventions['skills'];
}

/** A folder that is gone, or a server that is down, must not take the other commands with it. */
function skipFailure(error: unknown): [] {
  if (!(error instanceof Failure)) console.error(error);
  return [];
}

/** Keeps the first command of each name. */
function toMenu(commands: readonly SlashCommand[]): SlashCommand[] {
  const byName = new Map<string, SlashCommand>();
  for (const { name, description, argumentHint, origin } of commands)
    if (!byName.has(name)) byName.set(name, { name, description, argumentHint, origin });
  return [...byName.values()];
}

/**
 * Finds slash commands and expands them. What the user has set up comes before what a folder brings, so that a
 * repository cannot take over the name of one of their prompts.
 */
export class SlashCommands {
  readonly #services: CommandServices;
  readonly #sources: readonly CommandSource[];

  constructor(services: CommandServices, sources: readonly CommandSource[]) {
    this.#services = services;
    this.#sources = sources;
  }

  async list(task: string): Promise<SlashCommand[]> {
    const { db, gate } = this.#services;
    const compact = getTask(db, task).agent ? AGENT_COMPACT : COMPACT;
    return toMenu([compact, ...(await this.#gather(gate.getPolicy(task), task))]);
  }

  /** A task that does not exist yet has nothing to compact, and no further sources can be asked about it. */
  async listForNewTask(folders: readonly Folder[], isolation: Isolation): Promise<SlashCommand[]> {
    const { db, gate } = this.#services;
    const project = findProject(db, folders);
    const rules = gate.rules.list().filter((rule) => rule.project === null || (rule.project === project && !rule.task));
    const roots = folders.map((folder) => ({ ...folder, guestPath: `/work/${folder.name}` }));
    const policy = { mode: DEFAULT_MODE, rules, roots, cwd: roots[0]?.guestPath ?? '/', isolation };
    return toMenu((await this.#gather(policy, null)).filter(({ name }) => name !== COMPACT_COMMAND));
  }

  /** Returns what the model is sent for a message that names a command, and null for any other message. */
  async expand(task: string, message: string): Promise<string | null> {
    const typed = parseSlashCommand(message);
    if (!typed) return null;
    const commands = await this.#gather(this.#services.gate.getPolicy(task), task);
    const text = await commands.find(({ name }) => name === typed.name)?.expand(typed.argumentText);
    if (text?.trim() === '')
      throw new Failure('usage', `/${typed.name} gives an empty message. It may need arguments.`);
    return text?.toWellFormed() ?? null;
  }

  async #gather(policy: Policy, task: string | null): Promise<ExpandableCommand[]> {
    const { db, builtInSkills } = this.#services;
    const saved = listSavedPrompts(db).map(
      ({ name, description, argumentHint, text }): ExpandableCommand => ({
        ...{ name, description: description || describeTemplate(text), argumentHint, origin: 'prompt' },
        expand: (argumentText) => fillTemplate(text, argumentText),
      }),
    );
    const lists = [
      ...(task === null ? [] : this.#sources.map((source) => this.#listSource(source, task))),
      ...policy.roots.map((root) => readFolderCommands(db, root, policy)),
    ];
    const found = await Promise.all(lists.map((list) => list.catch(skipFailure)));
    return [...saved, ...found.flat(), ...listBuiltInSkillCommands(builtInSkills, policy)];
  }

  async #listSource(source: CommandSource, task: string): Promise<ExpandableCommand[]> {
    return (await source.list(task)).map((command) => ({
      ...command,
      origin: 'connector',
      expand: (argumentText) => source.expand(task, command.name, argumentText),
    }));
  }
}
