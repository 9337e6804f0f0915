import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { settlesWithin } from '../../base/abort.ts';
import type { Image } from '../image/images.ts';
import { findProgram, lastLines } from '../lifeline.ts';
import { probeArguments } from './arguments.ts';
import { Helper } from './helper.ts';

const PROBE_DEADLINE_MS = 60_000;

/** Where GUESTHOUSE_VFKIT says; else beside the engine's Node, as in the app; else on PATH. */
export function findVfkit(named = process.env.GUESTHOUSE_VFKIT, node = process.execPath): string | Failure {
  return (
    (named ? findProgram(named) : (findProgram(join(dirname(node), 'vfkit')) ?? findProgram('vfkit'))) ??
    new Failure(
      'vfkit_missing',
      `vfkit, which runs the sandbox on macOS, was not found (${named || 'vfkit'}). Install it with "brew install vfkit", ` +
        'or name it in GUESTHOUSE_VFKIT, then try again. Nothing was run on this computer instead.',
    )
  );
}

async function probe(vfkit: string, image: Image): Promise<string | null> {
  const helper = await Helper.start(vfkit, (place) => probeArguments({ cpus: 1, memoryMb: 512, image }, place));
  const inTime = await settlesWithin(helper.ended, PROBE_DEADLINE_MS);
  await helper.stop();
  if (helper.output.includes('guesthouse: probe passed')) return null;
  if (!inTime) return `A test boot with vfkit did not finish in ${PROBE_DEADLINE_MS / 1000} seconds.`;
  return `A test boot with vfkit failed: ${lastLines(helper.output, 3) || `its exit status was ${helper.status}.`}`;
}

/** Whether vfkit boots the guest's kernel. A success is kept for each vfkit and system, a failure only by this engine. */
export class Probes {
  readonly #cache: string;
  readonly #results = new Map<string, Promise<string | null>>();

  constructor(cache: string) {
    this.#cache = cache;
  }

  /** What went wrong, or null. */
  async fault(vfkit: string, image: Image, recheck: boolean): Promise<string | null> {
    const identity = `${vfkit}\0${(await stat(vfkit)).mtimeMs}\0${release()}\0${image.digest}`;
    const proof = join(this.#cache, `vfkit-${createHash('sha256').update(identity).digest('hex').slice(0, 16)}`);
    const find = async (): Promise<string | null> => {
      if (!recheck && existsSync(proof)) return null;
      const fault = await probe(vfkit, image);
      // A cache that cannot be written only costs time.
      const keeping = mkdir(this.#cache, { recursive: true }).then(() => (fault ? rm(proof) : writeFile(proof, '')));
      await keeping.catch(() => {});
      return fault;
    };
    const result = (!recheck && this.#results.get(proof)) || find().catch((error: Error) => error.message);
    this.#results.set(proof, result);
    return result;
  }
}
