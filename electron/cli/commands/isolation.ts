import { Argument, type Command } from 'commander';
import { gradeCheck } from '../../protocol/doctor.ts';
import {
  DEFAULT_ISOLATION,
  describeIsolationStatus,
  FULL_ACCESS_WARNINGS,
  hasFullAccess,
  ISOLATIONS,
  type IsolationReport,
  listOpenProbes,
  PROBE_LABELS,
} from '../../protocol/isolation.ts';
import { Isolation } from '../../protocol/task.ts';
import { resolveUserPath } from '../arguments.ts';
import { call, readTask } from '../connection.ts';
import { print, printNote } from '../output.ts';

const NEEDS_IMAGE_NOTE = 'The first task puts the image there. "guesthouse containers test" does so now, and tests it.';
const TOOLCHAINS_NOTE = 'A fence can read them from its next start, except for the credentials that are found there.';

export function warnOfFullAccess(): void {
  const heading = 'FULL ACCESS. This task has no isolation: its commands run as you, on this computer.';
  const isColoured = process.stderr.isTTY && process.stderr.hasColors();
  process.stderr.write(isColoured ? `\x1b[1;31m${heading}\x1b[0m\n` : `${heading}\n`);
  for (const line of FULL_ACCESS_WARNINGS) printNote(`- ${line}`);
}

/** Only the default isolation has to be available, so the absence of another is just a warning. */
export function gradeIsolation(report: IsolationReport): string {
  const { name, available, verified } = report;
  // Full access is the self-test's control: if a probe is blocked even there, it proves nothing about the other
  // isolations.
  if (hasFullAccess(name) && report.selfTest?.probes.some(({ result }) => result === 'blocked'))
    return gradeCheck({ ok: true, warning: true });
  const ok = hasFullAccess(name) || (available ? listOpenProbes(report).length === 0 : name !== DEFAULT_ISOLATION);
  return gradeCheck(available && (verified || hasFullAccess(name)) ? { ok } : { ok, warning: true });
}

export function describeIsolation(report: IsolationReport): string[] {
  const { mechanism, problem, limits = [], selfTest } = report;
  return [
    `${ISOLATIONS[report.name].label}: ${mechanism}. ${describeIsolationStatus(report)}`,
    ...(problem ? [problem] : []),
    ...(report.needsImage ? [NEEDS_IMAGE_NOTE] : []),
    ...(selfTest?.probes ?? []).map(
      ({ name, result, detail }) =>
        `  ${result.padEnd(7)}  ${PROBE_LABELS[name]}${result === 'blocked' ? ` (${detail})` : ''}`,
    ),
    ...limits,
  ];
}

export function addIsolationCommands(program: Command): void {
  program
    .command('isolation')
    .description('show what a task runs in, or move it with its collected changes; "none" is full access')
    .argument('<task>')
    .addArgument(new Argument('[kind]').choices(Isolation.options))
    .option('--yes', 'even if work that is only in its sandbox would be lost')
    .action(async (task: string, wanted: Isolation | undefined, { yes = false }) => {
      if (hasFullAccess(wanted)) warnOfFullAccess();
      const { isolation, mode } = wanted
        ? await call('task/isolate', { task, isolation: wanted, yes })
        : await readTask(task);
      const report = (await call('isolation/list', { project: task })).find(({ name }) => name === isolation);
      const confinement = report?.confinement ? [report.confinement.detail] : [];
      print({ task, isolation, mode, report }, [
        ...(report ? describeIsolation(report) : []),
        ...confinement,
        `Mode: ${mode}`,
      ]);
    });

  const show = (paths: string[]): void =>
    print(
      paths,
      paths.length > 0 ? [...paths, TOOLCHAINS_NOTE] : 'No toolchain folders. A fence sees only the system.',
    );
  const group = program
    .command('toolchains')
    .description('list the folders that a fence may read beside the system')
    .action(async () => show(await call('isolation/toolchains', {})));
  group
    .command('add <dir>')
    .description('let every fence read a folder, such as ~/.rustup, and put its bin on PATH')
    .action(async (path: string) => show(await call('isolation/toolchains', { add: resolveUserPath(path) })));
  group
    .command('remove <dir>')
    .description('take that back')
    .action(async (path: string) => show(await call('isolation/toolchains', { remove: resolveUserPath(path) })));
}
