import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Failure, type FailureCode } from '../../electron/protocol/failure.ts';
import type { Guesthouse } from './guesthouse.ts';

const NOBODY_DECIDES = 'Nobody is here to decide. Go on without this.';

export interface Job {
  name: string;
  kind: string;
  prompt: string;
}

export interface JobSettings {
  model: string;
  steps: number;
  /** The folder in which `jobs create` has made each job's folder. */
  originals: string;
  /** Each job leaves its folder and its chat in a folder of its name here. */
  results: string;
}

/** What the model did, and what that took. */
interface Attempt {
  /** `complete`, or the code with which the turn was paused or failed. */
  ending: string;
  steps: number;
  calls: number;
  failedCalls: number;
  tokens: number;
  seconds: number;
}

export interface JobResult extends Pick<Job, 'name' | 'kind'>, Attempt {
  /** What the check found wrong, or null if the job was done. */
  problem: string | null;
}

interface ShownTask {
  outcome: string;
  error: { code: FailureCode; message: string } | null;
  actions: { kind: string; state: string }[];
}

async function runTurn(guesthouse: Guesthouse, task: string, prompt: string): Promise<void> {
  await guesthouse.call('send', task, prompt, '--detach');
  while ((await guesthouse.call<{ state: string }>('wait', task)).state === 'waiting') {
    const [approval] = await guesthouse.call<{ id: string }[]>('approvals', task);
    if (approval) await guesthouse.call('reject', approval.id, '--reason', NOBODY_DECIDES);
  }
}

async function attemptJob(guesthouse: Guesthouse, task: string, job: Job, chatFile: string): Promise<Attempt> {
  const started = performance.now();
  await runTurn(guesthouse, task, job.prompt);
  const seconds = Math.round((performance.now() - started) / 1000);
  const shown = await guesthouse.call<ShownTask>('show', task);
  writeFileSync(chatFile, JSON.stringify(shown, null, 2));
  const usage = await guesthouse.call<Record<'requests' | 'input' | 'output', number>>('usage', task);
  // A model that never answered has not been measured, so this must not count as a job that it could not do.
  if (shown.error && usage.requests === 0) throw new Failure(shown.error.code, shown.error.message);
  if ((await guesthouse.call<unknown[]>('changes', task)).length > 0) await guesthouse.call('apply', task, '--yes');
  const calls = shown.actions.filter(({ kind }) => kind === 'tool');
  return {
    ending: shown.error?.code ?? shown.outcome,
    steps: usage.requests,
    calls: calls.length,
    failedCalls: calls.filter(({ state }) => state !== 'done').length,
    tokens: usage.input + usage.output,
    seconds,
  };
}

/** Gives the model one job, applies its changes, and checks the real folder in a sandbox that the model never had. */
export async function runJob(guesthouse: Guesthouse, job: Job, settings: JobSettings): Promise<JobResult> {
  const { name, kind } = job;
  const base = join(settings.results, name);
  // Every job's folder has the same name, which gives no hint and lets a server reuse the start of the prompt.
  const [folder, original] = [join(base, 'project'), join(settings.originals, name)];
  mkdirSync(base);
  cpSync(original, folder, { recursive: true });
  const flags = ['--folder', folder, '--model', settings.model, '--max-steps', String(settings.steps)];
  const attempt = await guesthouse.withTask(flags, (task) =>
    attemptJob(guesthouse, task, job, join(base, 'chat.json')),
  );
  const problem = await guesthouse.runJobsCommand<string | null>([folder, original], ['check', name, 'project', name]);
  return { name, kind, problem, ...attempt };
}
