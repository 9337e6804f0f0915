import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import { Probe, type SelfTest } from '../../../protocol/isolation.ts';
import { unlessAborted } from '../../base/abort.ts';
import { lastLines } from '../../base/child-process.ts';
import { parseJson } from '../../base/json.ts';
import { getProgramPath } from '../layout.ts';
import type { Sandbox } from '../sandbox.ts';
import { plantCanaries } from './canaries.ts';

const DEADLINE_MS = 120_000;

const Attempt = z.union([z.object({ got: z.string() }), z.object({ refused: z.string().max(200) })]);
const Attempts = z.record(Probe, z.array(Attempt).min(1));

export interface SelfTestOptions {
  /** The `vm-images` folder. */
  sources: string;
  /** The host folders that each get a canary file. */
  folders: readonly string[];
  /** The path of the engine's own socket. */
  socket: string;
  /** Must start the sandbox only when called, so that a leaky sandbox would inherit the planted variable. */
  withSandbox<T>(work: (sandbox: Sandbox) => Promise<T>): Promise<T>;
}

async function runProbes(sandbox: Sandbox, script: string, targets: object): Promise<z.infer<typeof Attempts>> {
  const { stdin, stdout, stderr } = await sandbox.spawn(
    [getProgramPath(sandbox, 'python3'), '-ISc', script, JSON.stringify(targets)],
    '/',
  );
  stdin.end();
  const output = Promise.all([text(stdout), text(stderr)]);
  const [answer, errors] = await unlessAborted(output, AbortSignal.timeout(DEADLINE_MS));
  const attempts = parseJson(answer, Attempts);
  if (!attempts) throw new Failure('sandbox_lost', `Its probes gave no answer. ${lastLines(errors.trim(), 2)}`);
  return attempts;
}

/**
 * Plants canaries on the host and tries to reach them from a sandbox. It throws if the probes could not run, so that
 * silence is never mistaken for a boundary.
 */
export async function performSelfTest({ sources, folders, socket, withSandbox }: SelfTestOptions): Promise<SelfTest> {
  const script = await readFile(join(sources, 'warden', 'probe.py'), 'utf8');
  // A socket that does not exist would look like a blocked one.
  if (process.platform !== 'win32') await stat(socket);
  await using canaries = await plantCanaries(folders);
  const { secret, targets } = canaries;
  const { mechanism, attempts } = await withSandbox(async (sandbox) => ({
    mechanism: sandbox.mechanism,
    attempts: await runProbes(sandbox, script, { ...targets, socket }),
  }));

  const contents = await Promise.all(targets.files.map((path) => readFile(path, 'utf8')));
  const gotThrough = (name: Probe, got: string): boolean =>
    got.includes(secret) || name === 'socket' || (name === 'process' && got === 'signalled');
  const probes = Probe.options.map((name): SelfTest['probes'][number] => {
    const isOpen =
      name === 'write'
        ? contents.some((content) => content !== secret)
        : attempts[name].some((each) => 'got' in each && gotThrough(name, each.got));
    if (isOpen) return { name, result: 'open', detail: 'It got through' };
    const reasons = attempts[name].map((each) => ('refused' in each ? each.refused : "It found the sandbox's own"));
    return { name, result: 'blocked', detail: [...new Set(reasons)].join('; ') };
  });
  return { at: Date.now(), mechanism, probes };
}
