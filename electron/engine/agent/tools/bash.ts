import { z } from 'zod';
import { LIMITS } from '../../../protocol/limits.ts';
import type { Outcome } from '../../gate/gate.ts';
import { whileAbortable } from '../../sandbox/deadline.ts';
import type { ScriptOutcome } from '../../sandbox/sandbox.ts';
import { Capture } from './capture.ts';
import { Line, type SandboxTool, type ToolRun } from './tool.ts';

const USUAL_TIMEOUT_SECONDS = 600;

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
    .describe(`When to give up. ${USUAL_TIMEOUT_SECONDS} unless given.`),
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
  const running =
    outcome.stillRunning.length > 0 ? `\n[Still running in the background: ${outcome.stillRunning.join(', ')}]` : '';
  return [outcome.status === 0 ? 'done' : 'failed', `[Exit status ${outcome.status}]${running}`];
}

async function execute(command: string, seconds: number, { bench, signal, onOutput }: ToolRun): Promise<Outcome> {
  using _working = bench.working();
  using network = bench.watchNetwork();
  const capture = new Capture();
  const script = await bench.sandbox.runScript(command, bench.cwd, (data) => {
    capture.add(data);
    onOutput(() => capture.text);
  });
  let cause: 'stop' | 'timeout' | null = null;
  const stopped = Promise.withResolvers<null>();
  const stop = (why: 'stop' | 'timeout'): void => {
    cause ??= why;
    void script.stop().then(() => stopped.resolve(null));
  };
  const timer = setTimeout(stop, seconds * 1000, 'timeout');
  const ended = Promise.race([script.outcome.catch(() => null), stopped.promise]);
  const outcome = await whileAbortable(signal, () => stop('stop'), ended);
  clearTimeout(timer);
  if (cause) await stopped.promise;
  // Stop also ends what the turn's earlier commands left running.
  else if (outcome?.stillRunning.length) signal.addEventListener('abort', () => void script.stop(), { once: true });
  const [state, note] = ending(outcome, cause, seconds);
  return { state, output: [capture.text.replace(/\n$/, ''), note, ...network.notes()].filter(Boolean).join('\n') };
}

export const bash: SandboxTool<z.infer<typeof parameters>> = {
  name: 'bash',
  description:
    'Runs a bash command in the sandbox, and returns its output and exit status. Long output is cut in the middle.',
  parameters,

  inspect: async ({ command }) => ({ subject: { class: 'command', tool: 'bash', command } }),

  async run({ command, timeout_seconds }, run) {
    const { state, output } = await execute(command, timeout_seconds ?? USUAL_TIMEOUT_SECONDS, run);
    const warnings = state === 'stopped' || state === 'unknown' ? [] : await run.bench.collect();
    return { state, output: [output, ...warnings].join('\n') };
  },
};
