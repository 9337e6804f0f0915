import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { removeTree } from '../../base/trees.ts';
import { createBubblewrapEnclosure } from '../fence/bubblewrap.ts';
import type { FenceHost } from '../fence/visibility.ts';
import { getLayout } from '../layout.ts';
import { type Enclosure, LocalBackend } from '../local/backend.ts';
import type { Sandbox } from '../sandbox.ts';

export const SOURCES = resolve(import.meta.dirname, '../../../../vm-images');
export const NETWORK = Promise.resolve({ variables: {}, authorities: '' });

/** `removeTree` starts a program, so it is kept for what Node cannot remove, such as a read-only directory. */
async function removeFolder(folder: string): Promise<void> {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    await removeTree(folder);
  }
}

/** Creates a folder that is removed when the test ends. Its files are executable. */
export function makeTestFolder(files: Record<string, string> = {}): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'guesthouse-test-')));
  onTestFinished(() => removeFolder(folder));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: 0o755 });
  }
  return folder;
}

export function createFenceHost(toolchains: string[] = [], hidden: string[] = []): FenceHost {
  return { sources: SOURCES, toolchains: () => toolchains, hidden: () => hidden };
}

export interface TestSandbox {
  sandbox: Sandbox;
  directory: string;
  notices: string[];
  /** Runs a script and returns its output. */
  sh(script: string): Promise<string>;
}

export async function startLocalSandbox(
  enclosure: Enclosure = createBubblewrapEnclosure(createFenceHost()),
  directory = makeTestFolder(),
): Promise<TestSandbox> {
  const notices: string[] = [];
  const sandbox = await new LocalBackend(enclosure, SOURCES).start({
    ...{ directory, network: NETWORK, signal: NEVER_ABORTED },
    onProgress: () => {},
    onNotice: (text) => notices.push(text),
  });
  onTestFinished(() => sandbox.kill());
  async function sh(script: string): Promise<string> {
    const chunks: Buffer[] = [];
    await (await sandbox.runScript(script, getLayout(sandbox).work, (data) => chunks.push(data))).outcome;
    return Buffer.concat(chunks).toString();
  }
  return { sandbox, directory, notices, sh };
}
