import type { Command } from 'commander';
import { Failure } from '../protocol/failure.ts';
import { plural } from '../protocol/format.ts';
import { type Job, standingOf } from '../protocol/running.ts';
import { visible } from '../protocol/visible.ts';
import { wholeNumber } from './arguments.ts';
import { call } from './connection.ts';
import { asJson, print, table, tell } from './output.ts';

function rowOf({ number, state, status, command }: Job): string[] {
  return [String(number), status === null ? state : `${state} (${status})`, command];
}

async function showOutput(task: string, number: number, { follow }: { follow?: boolean }): Promise<void> {
  if (follow && asJson) throw new Failure('usage', '--follow prints as it goes, so it cannot be used with --json.');
  for (let from = 0; ; ) {
    const { job, output, missed, next } = await call('job/read', { task, job: number, from, wait: follow });
    if (asJson) return print({ ...job, output, missed }, '');
    if (missed > 0) tell(`[${plural(missed, 'character')} left out]`);
    await new Promise((written) => process.stdout.write(visible(output), written));
    if (!follow || job.state !== 'running') return tell(standingOf(job));
    from = next;
  }
}

export function addJobCommands(program: Command): void {
  const jobs = program.command('jobs').description("list, read or stop a task's background jobs");
  const ofJob = (name: string): Command =>
    jobs.command(name).argument('<task>').argument('<number>', 'the job', wholeNumber);

  jobs
    .command('list <task>', { isDefault: true })
    .description('list them')
    .action(async (task: string) => {
      const list = (await call('task/read', { task })).task.jobs;
      print(list, table(list.map(rowOf), 'There are no jobs.'));
    });
  ofJob('output')
    .description('print the end of its output')
    .option('-f, --follow', 'go on printing until it ends')
    .action(showOutput);
  ofJob('stop')
    .description('end it with all that it started')
    .action(async (task: string, number: number) => {
      const job = await call('job/stop', { task, job: number });
      print(job, standingOf(job));
    });
}
