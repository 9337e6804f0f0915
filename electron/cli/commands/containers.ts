import { type Command, InvalidArgumentError, Option } from 'commander';
import { ContainerRuntime, type ProjectContainers, type ProjectSelector } from '../../protocol/containers.ts';
import { Failure } from '../../protocol/failure.ts';
import { formatBytes } from '../../protocol/format.ts';
import { escapeLine } from '../../protocol/text/hidden-characters.ts';
import { collectValues, resolveUserPath } from '../arguments.ts';
import { call } from '../connection.ts';
import { EXIT, print } from '../output.ts';
import { describeIsolation } from './isolation.ts';

/** This word sets an option back. */
const DEFAULT = 'default';

interface SelectorOptions {
  folder?: string[];
  folderless?: boolean;
}

interface SetOptions extends SelectorOptions {
  runtime?: ContainerRuntime | typeof DEFAULT;
  machine?: string;
  image?: string;
  memory?: number | typeof DEFAULT;
}

function toSelector(project: string | undefined, { folder, folderless }: SelectorOptions): ProjectSelector {
  if ([project, folder, folderless].filter(Boolean).length > 1)
    throw new Failure('usage', 'Name the project in one way: by an id, by --folder, or by --folderless.');
  return { project, folders: folderless ? [] : folder?.map(resolveUserPath) };
}

function parseMemory(text: string): number | typeof DEFAULT {
  if (text === DEFAULT) return text;
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?([mg])i?b?$/i.exec(text) ?? [];
  if (!unit) throw new InvalidArgumentError('Give it with its unit, such as 512MB or 16GB.');
  return Math.round(Number(amount) * (unit.toLowerCase() === 'g' ? 1024 : 1));
}

function orDefault<T>(value: T | typeof DEFAULT): T | null {
  return value === DEFAULT ? null : (value as T);
}

function formatSettings({ runtime, machine, image, digest, memoryMb }: ProjectContainers): string[] {
  return [
    `Runtime: ${runtime ?? 'Podman or Docker, whichever works'}`,
    `Machine: ${machine ?? 'this computer'}`,
    `Image:   ${image === null ? "Guesthouse's own" : `${image}, pinned to ${digest}`}`,
    `Memory:  ${memoryMb === null ? 'as much as a virtual machine' : formatBytes(memoryMb * 1024 * 1024)}`,
  ];
}

export function addContainerCommands(program: Command): void {
  const group = program
    .command('containers')
    .description(
      "choose the machine and the image of a project's containers; name it by its id, a task or its folders",
    );
  const addCommand = (name: string, isDefault = false): Command =>
    group
      .command(`${name} [project]`, { isDefault })
      .option('--folder <dir>', 'a folder of the project, which need have no task yet (repeatable)', collectValues)
      .option('--folderless', 'the tasks that have no folder');

  addCommand('show', true)
    .description('show the settings, and whether a container can start with them')
    .action(async (project: string | undefined, options: SelectorOptions) => {
      const selector = toSelector(project, options);
      const settings = await call('container/read', selector);
      const report = (await call('isolation/list', selector)).find(({ name }) => name === 'container');
      print({ ...settings, report }, [
        ...formatSettings(settings),
        ...(report ? describeIsolation(report) : []).map(escapeLine),
      ]);
    });

  addCommand('set')
    .description(`change them for new sandboxes; "${DEFAULT}" sets one back`)
    .addOption(new Option('--runtime <name>', 'the runtime').choices([...ContainerRuntime.options, DEFAULT]))
    .option('--machine <name>', 'a Docker context or a Podman connection, which gets the copies of the folders')
    .option('--image <name>', 'an image that the machine has, which is pinned to its digest now')
    .option('--memory <size>', 'the limit for each container, such as 16GB', parseMemory)
    .action(async (project: string | undefined, { runtime, machine, image, memory, ...options }: SetOptions) => {
      const given = Object.entries({ runtime, machine, image, memoryMb: memory }).filter(
        ([, value]) => value !== undefined,
      );
      if (given.length === 0) throw new Failure('usage', 'Give --runtime, --machine, --image or --memory.');
      const settings = Object.fromEntries(given.map(([name, value]) => [name, orDefault(value)]));
      const saved = await call('container/configure', { ...toSelector(project, options), settings });
      const note = 'A sandbox that exists keeps its machine and its image until you reset it.';
      print(saved, [...formatSettings(saved), note]);
    });

  addCommand('prepare')
    .description('put the image on the machine now, and print its digest')
    .action(async (project: string | undefined, options: SelectorOptions) => {
      const prepared = await call('container/prepare', toSelector(project, options));
      print(prepared, prepared.digest);
    });

  addCommand('test')
    .description('run the self-test on the machine')
    .action(async (project: string | undefined, options: SelectorOptions) => {
      const report = await call('isolation/test', { isolation: 'container', ...toSelector(project, options) });
      print(report, describeIsolation(report).map(escapeLine));
      if (!report.verified) process.exitCode = EXIT.failed;
    });
}
