import type { Command } from 'commander';
import { Failure } from '../../protocol/failure.ts';
import { plural } from '../../protocol/format.ts';
import { describeJobState, type Job } from '../../protocol/jobs-and-terminals.ts';
import { escapeHidden } from '../../protocol/text/hidden-characters.ts';
import { parseWholeNumber } from '../arguments.ts';
import { call, readTask } from '../connection.ts';
import { print, printNote, printTable, wantsJson } from '../output.ts';

function toJobRow({ number, state, status, command }: Job): string[] {
  return [String(number), status === null ? state : `${state} (${status})`, command];
}

async function printJobOutput(task: string, number: number, { follow }: { follow?: boolean }): Promise<void> {
  if (follow && wantsJson) throw new Failure('usage', '--follow prints as it goes, so it cannot be used with --json.');
  for (let from = 0; ; ) {
    const { job, output, missed, next } = await call('job/read', { task, job: number, from, wait: follow });
    if (wantsJson) return print({ ...job, output, missed }, '');
    if (missed > 0) printNote(`[${plural(missed, 'character')} left out]`);
    await new Promise((written) => process.stdout.write(escapeHidden(output), written));
    if (!follow || job.state !== 'running') return printNote(describeJobState(job));
    from = next;
  }
}

export function addJobCommands(program: Command): void {
  const jobs = program.command('jobs').description("list, read or stop a task's background jobs");
  const addJobCommand = (name: string): Command =>
    jobs.command(name).argument('<task>').argument('<number>', 'the job', parseWholeNumber);

  jobs
    .command('list <task>', { isDefault: true })
    .description('list them')
    .action(async (task: string) => {
      printTable((await readTask(task)).jobs, 'There are no jobs.', toJobRow);
    });
  addJobCommand('output')
    .description('print the end of its output')
    .option('-f, --follow', 'go on printing until it ends')
    .action(printJobOutput);
  addJobCommand('stop')
    .description('end it with all that it started')
    .action(async (task: string, number: number) => {
      const job = await call('job/stop', { task, job: number });
      print(job, describeJobState(job));
    });
}
