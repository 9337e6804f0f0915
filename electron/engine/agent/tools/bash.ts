import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { PROCESS_LIMITS } from '../../../protocol/jobs-and-terminals.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { unlessAborted, whileAbortable } from '../../base/abort.ts';
import type { ActionOutcome } from '../../gate/gate.ts';
import type { ScriptOutcome } from '../../sandbox/sandbox.ts';
import { OutputCapture } from './capture.ts';
import { reportOnJob, waitForJob } from './job-tools.ts';
import { JobOutput } from './jobs/output.ts';
import { OverflowFile } from './jobs/overflow-file.ts';
import { Line, optionalFromOne, type SandboxTool, type ToolRun } from './tool.ts';

const DEFAULT_TIMEOUT_SECONDS = 600;
/** Starting a job waits this long, so that an immediate failure shows in the call's result. */
const JOB_START_WAIT_SECONDS = 2;
const OVERFLOW_WRITE_WAIT_MS = 20_000;
const TOO_MANY_JOBS = `A task may have ${PROCESS_LIMITS.jobs} jobs running. End one with job_stop first.`;

const parameters = z.object({
  command: Line.refine(
    (text) => Buffer.byteLength(text) <= LIMITS.command,
    `is longer than ${LIMITS.command} bytes: write it to a file and run that`,
  ),
  timeout_seconds: optionalFromOne(z.number().max(7200)).describe(
    `When to give up. ${DEFAULT_TIMEOUT_SECONDS} unless given; a job has no limit unless given.`,
  ),
  background: z
    .boolean()
    .nullish()
    .describe('Start it as a job and return: for a server, a watcher or long work. See job_output and job_stop.'),
});

function describeEnding(
  outcome: ScriptOutcome | null,
  cause: 'stop' | 'timeout' | null,
  seconds: number,
): [ActionOutcome['state'], string] {
  if (cause === 'stop') return ['stopped', '[Stopped before it finished.]'];
  if (cause === 'timeout')
    return ['failed', `[Timed out after ${seconds} seconds, and was ended with all that it started.]`];
  if (!outcome) return ['unknown', '[Outcome unknown: the sandbox stopped while this ran. It was not run again.]'];
  return [outcome.status === 0 ? 'done' : 'failed', `[Exit status ${outcome.status}]`];
}

function rethrowIfNeverStarted(error: Failure): null {
  if (error.code === 'sandbox_busy') throw new Failure(error.code, `Not started. ${error.message}`);
  return null;
}

async function runInForeground(command: string, seconds: number, run: ToolRun): Promise<ActionOutcome> {
  const { toolContext, action, signal, onOutput } = run;
  using _working = toolContext.markBusy();
  using network = toolContext.watchNetwork();
  const capture = new OutputCapture();
  const overflow = new OverflowFile(toolContext.sandbox);
  const backgroundOutput = new JobOutput(toolContext.sandbox);
  const onData = (data: Buffer): void => {
    capture.add(data);
    overflow.add(data);
    onOutput(() => capture.text);
  };
  const script = await toolContext.sandbox.runScript(command, toolContext.cwd, onData, backgroundOutput.add);
  let cause: 'stop' | 'timeout' | null = null;
  const stopped = Promise.withResolvers<null>();
  const stop = (why: 'stop' | 'timeout'): void => {
    cause ??= why;
    void script.stop().then(() => stopped.resolve(null));
  };
  const timer = setTimeout(stop, seconds * 1000, 'timeout');
  const ended = Promise.race([script.outcome.catch(rethrowIfNeverStarted), stopped.promise]);
  const outcome = await whileAbortable(signal, () => stop('stop'), ended).finally(() => clearTimeout(timer));
  if (cause) await stopped.promise;
  const [state, note] = describeEnding(outcome, cause, seconds);

  const leftRunning = cause ? '' : outcome?.stillRunning.join(', ');
  let rest = '';
  if (leftRunning && !toolContext.jobs.isFull) {
    const start = { command, position: action.position, script, output: backgroundOutput, signal, seconds: null };
    rest = `[Still running in the background: ${leftRunning}. This is job ${toolContext.jobs.adopt({ ...start, origin: 'agent' })}.]`;
  } else {
    if (leftRunning) await script.stop();
    if (leftRunning) rest = `[What it left running was ended: ${leftRunning}. ${TOO_MANY_JOBS}]`;
    void backgroundOutput.overflow.close(0);
  }
  await unlessAborted(overflow.close(OVERFLOW_WRITE_WAIT_MS), signal).catch(() => {});
  capture.locationNote = overflow.locationNote;
  return {
    state,
    output: [capture.text.replace(/\n$/, ''), note, rest, ...network.notes()].filter(Boolean).join('\n'),
  };
}

async function startJob(command: string, seconds: number | null, run: ToolRun): Promise<ActionOutcome> {
  const { toolContext, action, signal } = run;
  if (toolContext.jobs.isFull) return { state: 'failed', output: `Not started. ${TOO_MANY_JOBS}` };
  const output = new JobOutput(toolContext.sandbox);
  const working = toolContext.markBusy();
  const job = await toolContext.sandbox
    .runScript(command, toolContext.cwd, output.add, output.add)
    .then((script) =>
      toolContext.jobs.adopt({ command, origin: 'job', position: action.position, script, output, signal, seconds }),
    )
    .finally(() => working[Symbol.dispose]());
  await waitForJob(job, () => false, JOB_START_WAIT_SECONDS, run);
  const outcome = await reportOnJob(job, run);
  const { state, status } = toolContext.jobs.get(job);
  return outcome.state === 'done' && (state === 'lost' || status) ? { ...outcome, state: 'failed' } : outcome;
}

export const bash: SandboxTool<z.infer<typeof parameters>> = {
  name: 'bash',
  description:
    'Runs a bash command in the sandbox, and returns its output and exit status. Long output is cut in the middle, ' +
    'where a mark names the file that holds all of it.',
  parameters,

  inspect: async ({ command }) => ({ subject: { class: 'command', tool: 'bash', command } }),

  async run({ command, timeout_seconds, background }, run) {
    if (background) return startJob(command, timeout_seconds ?? null, run);
    const { state, output } = await runInForeground(command, timeout_seconds ?? DEFAULT_TIMEOUT_SECONDS, run);
    const warnings = state === 'stopped' || state === 'unknown' ? [] : await run.toolContext.collectChanges();
    return { state, output: [output, ...warnings].join('\n') };
  },
};
