import type { ChildProcess } from 'node:child_process';

const KERNEL_SYMPTOMS: readonly [RegExp, string][] = [
  [/Kernel panic/, 'Its kernel panicked.'],
  [/Out of memory: Killed/, 'It had run out of memory.'],
  [/EXT4-fs error|I\/O error, dev vd/, 'It had errors on its disk.'],
];

/** Explains why a hypervisor ended. The agent can write to the console, so `output` is searched but never quoted. */
export function describeVmExit(
  { exitCode, signalCode }: Pick<ChildProcess, 'exitCode' | 'signalCode'>,
  output: string,
  program = 'QEMU',
): string {
  let how = `${program} ended with ${signalCode ?? `the status ${exitCode}`}.`;
  if (exitCode === 0) how = 'The guest powered off.';
  if (signalCode === 'SIGKILL')
    how = `${program} was killed: by Guesthouse if the guest did not answer, or else from outside, as when memory runs out.`;
  if (signalCode === 'SIGSYS') how = `${program} was ended for a system call that its filter forbids.`;
  return [how, ...KERNEL_SYMPTOMS.filter(([sign]) => sign.test(output)).map(([, meaning]) => meaning)].join(' ');
}
