import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createCpuShareMeter, MAX_SILENCE_SECONDS, startWatchdog } from './watchdog.ts';

test('a hypervisor that is frozen, and not starved, is given up within 15 seconds', async () => {
  const frozen = spawn('sleep', ['600']);
  onTestFinished(() => void frozen.kill('SIGKILL'));
  frozen.kill('SIGSTOP');
  await vi.waitFor(() => expect(readFileSync(`/proc/${frozen.pid}/stat`, 'utf8')).toContain(') T '), 30_000);
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());

  const onEnd = vi.fn();
  using _patience = startWatchdog(MAX_SILENCE_SECONDS, () => createCpuShareMeter(frozen.pid), onEnd);
  vi.advanceTimersByTime(10_000);
  expect(onEnd).not.toHaveBeenCalled();
  // The remaining time is for powering the hypervisor off.
  vi.advanceTimersByTime(3000);
  expect(onEnd).toHaveBeenCalledOnce();
});
