import * as z from 'zod';
import { describeJobState } from '../../../protocol/jobs-and-terminals.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { escapeLine } from '../../../protocol/text/hidden-characters.ts';
import type { ActionOutcome } from '../../gate/gate.ts';
import { Line, optionalFromOne, type SandboxTool, type ToolRun } from './tool.ts';

const DEFAULT_WAIT_SECONDS = 60;

const JobNumber = z.int().min(1);

/** Waits until a job has ended or its new output is `enough`. Returns true if the time ran out first. */
export async function waitForJob(
  job: number,
  enough: (output: string) => boolean,
  seconds: number,
  { toolContext: { jobs }, action, signal, onOutput }: ToolRun,
): Promise<boolean> {
  const from = jobs.getReadOffset(job, action.agent);
  const timeout = AbortSignal.timeout(Math.round(seconds * 1000));
  const look = (output: string): boolean => {
    onOutput(() => jobs.read(job, from, LIMITS.toolResult).output);
    return enough(output);
  };
  await jobs.wait(job, from, look, AbortSignal.any([signal, timeout]));
  return timeout.aborted;
}

/** Collects the changes so far, and then reports a job's state and unread output. */
export async function reportOnJob(
  job: number,
  { toolContext, action, signal }: ToolRun,
  note?: string,
): Promise<ActionOutcome> {
  if (signal.aborted) return { state: 'stopped', output: `[Stopped while waiting for job ${job}.]` };
  const warnings = await toolContext.collectChanges();
  const report = toolContext.jobs.report(job, action.agent, LIMITS.toolResult);
  return { state: 'done', output: [report, note, ...warnings].filter(Boolean).join('\n') };
}

function formatJobList({ toolContext }: ToolRun): string {
  const lines = toolContext.jobs.list().map((job) => `${describeJobState(job)} Command: ${escapeLine(job.command)}`);
  return lines.join('\n') || 'There are no jobs.';
}

function checkJobExists(job: number, run: ToolRun): ActionOutcome | null {
  const known = run.toolContext.jobs.list().some(({ number }) => number === job);
  return known ? null : { state: 'failed', output: `There is no job ${job}.\n${formatJobList(run)}` };
}

const outputParameters = z.object({
  job: JobNumber.nullish().describe('Leave it out to list all jobs.'),
  wait: z.enum(['output', 'end']).nullish().describe('Wait for any new output, or for the end of the job.'),
  wait_for_text: Line.max(1000).nullish().describe('Wait until the new output holds exactly this.'),
  timeout_seconds: optionalFromOne(z.number().max(7200)).describe(
    `How long to wait at most. ${DEFAULT_WAIT_SECONDS} unless given.`,
  ),
});

export const jobOutput: SandboxTool<z.infer<typeof outputParameters>> = {
  name: 'job_output',
  description:
    'Returns what a background job has printed since you last read it, and whether it still runs. It can wait first.',
  parameters: outputParameters,
  inspect: async () => ({ subject: { class: 'internal', tool: 'job_output' } }),

  async run({ job, wait, wait_for_text: text, timeout_seconds }, run) {
    if (!job) return { state: 'done', output: formatJobList(run) };
    const refusal = checkJobExists(job, run);
    if (refusal) return refusal;
    const seconds = timeout_seconds ?? DEFAULT_WAIT_SECONDS;
    const enough = (output: string): boolean => (text ? output.includes(text) : wait !== 'end' && output !== '');
    const late = (wait || text || timeout_seconds) && (await waitForJob(job, enough, seconds, run));
    return reportOnJob(job, run, late ? `[Gave up waiting after ${seconds} seconds.]` : undefined);
  },
};

const stopParameters = z.object({ job: JobNumber });

export const jobStop: SandboxTool<z.infer<typeof stopParameters>> = {
  name: 'job_stop',
  description: 'Ends a background job with all that it started, and returns its last output.',
  parameters: stopParameters,
  inspect: async () => ({ subject: { class: 'internal', tool: 'job_stop' } }),

  async run({ job }, run) {
    const refusal = checkJobExists(job, run);
    if (refusal) return refusal;
    if (run.toolContext.jobs.get(job).origin === 'user')
      return { state: 'failed', output: `Job ${job} is the user's own. Ask them to stop it.` };
    await run.toolContext.jobs.stop(job, 'The agent asked for that.');
    return reportOnJob(job, run);
  },
};
