import type { SlashCommand } from '../../../protocol/slash-commands.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { listOverrides } from '../../folders/host/withholding/overrides.ts';
import { WithholdingRules } from '../../folders/host/withholding/rules.ts';
import type { Policy, PolicyRoot } from '../../gate/subject.ts';
import type { Database } from '../../store/database.ts';
import { runsOnAppImage } from '../prompt/computer.ts';
import { type Conventions, readCommandFiles, readSkillFiles, type SkillFile } from '../prompt/conventions.ts';
import { describeTemplate, fillTemplate } from './template.ts';

/** Other agents run such commands before they send the text. Here nothing runs except through the gate. */
const INLINE_COMMAND = /!`[^`\n]+`|^```!/m;
const NOT_RUN = '[Guesthouse] The commands that are marked with "!" above have not been run. Run those that you need.';

export interface ExpandableCommand extends SlashCommand {
  expand(argumentText: string): string | Promise<string>;
}

function toCommandName(name: string): string {
  return name.replace(/[\s/]+/g, '-');
}

function fillFile(body: string, argumentText: string, numbered: boolean): string {
  const filled = fillTemplate(body, argumentText, { numbered });
  return INLINE_COMMAND.test(body) ? `${filled}\n\n${NOT_RUN}` : filled;
}

function fromSkill({ name, description, argumentHint, path, body }: SkillFile): ExpandableCommand {
  const opening = `Use the skill ${JSON.stringify(name)}, from ${JSON.stringify(path)}. Paths in it count from its own folder.`;
  return {
    ...{ name: toCommandName(name), description, argumentHint, origin: 'skill' },
    // Many skills quote scripts, in which `$1` is no placeholder. One that takes numbered arguments has a hint for them.
    expand: (argumentText) => `${opening}\n\n${fillFile(body, argumentText, argumentHint !== '')}`,
  };
}

/** Reads the command files and skills of one real folder, by the rules for what the model may be told of it. */
export async function readFolderCommands(db: Database, root: PolicyRoot, policy: Policy): Promise<ExpandableCommand[]> {
  const host = new HostFolder(root.path);
  const withholding = await WithholdingRules.load(host, listOverrides(db, host.root));
  const source = { host, guestPath: root.guestPath, withholding };
  const [files, skills] = await Promise.all([readCommandFiles(source, policy), readSkillFiles(source, policy)]);
  const commands = files
    .filter(({ name, body, isForUser }) => name && body && isForUser)
    .map(
      ({ name, description, argumentHint, body }): ExpandableCommand => ({
        ...{ name: toCommandName(name), argumentHint, origin: 'project' },
        description: description || describeTemplate(body),
        expand: (argumentText) => fillFile(body, argumentText, true),
      }),
    );
  return [...commands, ...skills.filter(({ isForUser }) => isForUser).map(fromSkill)];
}

/** The built-in skills describe the programs of the app's own image, so other sandboxes have none. */
export function listBuiltInSkillCommands(skills: Conventions['skills'], policy: Policy): ExpandableCommand[] {
  if (!runsOnAppImage(policy)) return [];
  return skills.map(({ name, description, path }) => ({
    ...{ name, description, argumentHint: '', origin: 'skill' },
    expand: (argumentText) => `Use the skill "${name}". Read ${JSON.stringify(path)} first.\n\n${argumentText}`.trim(),
  }));
}
