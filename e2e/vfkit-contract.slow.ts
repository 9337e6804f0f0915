import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';
import { describeContract } from './support/contract.ts';
import { standInVfkit } from './support/vfkit/stand-in.ts';

const folder = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

describeContract({
  title: 'vfkit',
  isolation: 'vm',
  mechanism: /^Apple Virtualization/,
  told: 'a Debian virtual machine',
  variables: standInVfkit(folder).variables,
});
