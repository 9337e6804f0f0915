import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { RUNNING_LIMITS } from '../../../protocol/running.ts';
import { unlessAborted, whileAbortable } from '../../base/abort.ts';
import type { Outcome } from '../../gate/gate.ts';
import type { ScriptOutcome } from '../../sandbox/sandbox.ts';
import { KeptOutput } from '../jobs/kept.ts';
import { JobOutput } from '../jobs/output.ts';
import { Capture } from './capture.ts';
import { reportOn, waitForJob } from './jobs.ts';
import { Line, type SandboxTool, type ToolRun } from './tool.ts';

const USUAL_TIMEOUT_SECONDS = 600;
/** Starting a job waits this long, so that an immediate failure shows in the call's result. */
const FIRST_LOOK_SECONDS = 2;
const KEEPING_MS = 20_000;
const NO_ROOM = `A task may have ${RUNNING_LIMITS.jobs} jobs running. End one with job_stop first.`;

const parameters = z.object({
  command: Line.refine(
    (text) => Buffer.byteLength(text) <= LIMITS.command,
    `is longer than ${LIMITS.command} bytes: write it to a file and run that`,
  ),
  timeout_seconds: z
    .number()
    .min(1)
    .max(7200)
    .nullish()
    .describe(`When to give up. ${USUAL_TIMEOUT_SECONDS} unless given; a job has no limit unless given.`),
  background: z
    .boolean()
    .nullish()
    .describe('Start it as a job and return: for a server, a watcher or long work. See job_output and job_stop.'),
});

function ending(
  outcome: ScriptOutcome | null,
  cause: 'stop' | 'timeout' | null,
  seconds: number,
): [Outcome['state'], string] {
  if (cause === 'stop') return ['stopped', '[Stopped before it finished.]'];
  if (cause === 'timeout')
    return ['failed', `[Timed out after ${seconds} seconds, and was ended with all that it started.]`];
  if (!outcome) return ['unknown', '[Outcome unknown: the sandbox stopped while this ran. It was not run again.]'];
  return [outcome.status === 0 ? 'done' : 'failed', `[Exit status ${outcome.status}]`];
}

function unlessNeverStarted(error: Failure): null {
  if (error.code === 'sandbox_busy') throw new Failure(error.code, `Not started. ${error.message}`);
  return null;
}

async function execute(command: string, seconds: number, run: ToolRun): Promise<Outcome> {
  const { bench, action, signal, onOutput } = run;
  using _working = bench.working();
  using network = bench.watchNetwork();
  const capture = new Capture();
  const kept = new KeptOutput(bench.sandbox);
  const later = new JobOutput(bench.sandbox);
  const onData = (data: Buffer): void => {
    capture.add(data);
    kept.add(data);
    onOutput(() => capture.text);
  };
  const script = await bench.sandbox.runScript(command, bench.cwd, onData, later.add);
  let cause: 'stop' | 'timeout' | null = null;
  const stopped = Promise.withResolvers<null>();
  const stop = (why: 'stop' | 'timeout'): void => {
    cause ??= why;
    void script.stop().then(() => stopped.resolve(null));
  };
  const timer = setTimeout(stop, seconds * 1000, 'timeout');
  const ended = Promise.race([script.outcome.catch(unlessNeverStarted), stopped.promise]);
  const outcome = await whileAbortable(signal, () => stop('stop'), ended).finally(() => clearTimeout(timer));
  if (cause) await stopped.promise;
  const [state, note] = ending(outcome, cause, seconds);

  const left = cause ? '' : outcome?.stillRunning.join(', ');
  let rest = '';
  if (left && !bench.jobs.isFull) {
    const start = { command, position: action.position, script, output: later, signal, seconds: null };
    rest = `[Still running in the background: ${left}. This is job ${bench.jobs.adopt({ ...start, origin: 'agent' })}.]`;
  } else {
    if (left) await script.stop();
    if (left) rest = `[What it left running was ended: ${left}. ${NO_ROOM}]`;
    void later.kept.close(0);
  }
  await unlessAborted(kept.close(KEEPING_MS), signal).catch(() => {});
  capture.whereabouts = kept.whereabouts;
  return {
    state,
    output: [capture.text.replace(/\n$/, ''), note, rest, ...network.notes()].filter(Boolean).join('\n'),
  };
}

async function startJob(command: string, seconds: number | null, run: ToolRun): Promise<Outcome> {
  const { bench, action, signal } = run;
  if (bench.jobs.isFull) return { state: 'failed', output: `Not started. ${NO_ROOM}` };
  const output = new JobOutput(bench.sandbox);
  const working = bench.working();
  const job = await bench.sandbox
    .runScript(command, bench.cwd, output.add, output.add)
    .then((script) =>
      bench.jobs.adopt({ command, origin: 'job', position: action.position, script, output, signal, seconds }),
    )
    .finally(() => working[Symbol.dispose]());
  await waitForJob(job, () => false, FIRST_LOOK_SECONDS, run);
  const outcome = await reportOn(job, run);
  const { state, status } = bench.jobs.get(job);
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
    const { state, output } = await execute(command, timeout_seconds ?? USUAL_TIMEOUT_SECONDS, run);
    const warnings = state === 'stopped' || state === 'unknown' ? [] : await run.bench.collect();
    return { state, output: [output, ...warnings].join('\n') };
  },
};
