import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import type { Copy } from '../copy.ts';
import { scanHost } from '../host/scan.ts';
import type { Override } from '../host/withholding/overrides.ts';
import { WithholdingRules } from '../host/withholding/rules.ts';
import type { World } from './world.ts';

/** Puts the clock a minute ahead for the rest of the test, so that a scan trusts the stamps of new files. */
export function trustNewStamps(): void {
  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => void vi.useRealTimers());
}

/** Scans a copy, and then waits until the disk's clock has moved on, so that any later edit changes a stamp. */
export async function scanSettled(world: World, copy: Copy, choices: readonly Override[] = []): Promise<void> {
  await scanHost(copy, await WithholdingRules.load(copy.host, choices));
  const probe = (): number => {
    writeFileSync(join(world.home, 'clock'), 'tick');
    return statSync(join(world.home, 'clock')).ctimeMs;
  };
  for (const start = probe(); probe() === start; );
}
