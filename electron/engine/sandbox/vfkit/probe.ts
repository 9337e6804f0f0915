import { existsSync } from 'node:fs';
import { mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { settlesWithin } from '../../base/abort.ts';
import { findProgram, lastLines } from '../../base/child-process.ts';
import { sha256 } from '../../base/hash.ts';
import type { Image } from '../image/recipe.ts';
import { probeArguments } from './arguments.ts';
import { VfkitProcess } from './process.ts';

const PROBE_DEADLINE_MS = 60_000;

/** Uses GUESTHOUSE_VFKIT if it is set. Otherwise it looks beside the engine's Node, as in the app, and then on PATH. */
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

async function probeVfkit(vfkit: string, image: Image): Promise<string | null> {
  const running = await VfkitProcess.start(vfkit, (runFolder) =>
    probeArguments({ cpus: 1, memoryMb: 512, image }, runFolder),
  );
  const inTime = await settlesWithin(running.ended, PROBE_DEADLINE_MS);
  await running.stop();
  if (running.output.includes('guesthouse: probe passed')) return null;
  if (!inTime) return `A test boot with vfkit did not finish in ${PROBE_DEADLINE_MS / 1000} seconds.`;
  return `A test boot with vfkit failed: ${lastLines(running.output, 3) || `its exit status was ${running.status}.`}`;
}

/**
 * Tests whether vfkit boots the guest's kernel. A success is cached on disk for each vfkit, system and image. A failure
 * is remembered only until this engine ends.
 */
export class VfkitProbes {
  readonly #cache: string;
  readonly #results = new Map<string, Promise<string | null>>();

  constructor(cache: string) {
    this.#cache = cache;
  }

  /** Returns what went wrong in the test boot, or null if it passed. */
  async findFault(vfkit: string, image: Image, recheck: boolean): Promise<string | null> {
    const identity = `${vfkit}\0${(await stat(vfkit)).mtimeMs}\0${release()}\0${image.digest}`;
    const proof = join(this.#cache, `vfkit-${sha256(identity).slice(0, 16)}`);
    const find = async (): Promise<string | null> => {
      if (!recheck && existsSync(proof)) return null;
      const fault = await probeVfkit(vfkit, image);
      // If the cache cannot be written, the next engine just tests again.
      const keeping = mkdir(this.#cache, { recursive: true }).then(() => (fault ? rm(proof) : writeFile(proof, '')));
      await keeping.catch(() => {});
      return fault;
    };
    const result = (!recheck && this.#results.get(proof)) || find().catch((error: Error) => error.message);
    this.#results.set(proof, result);
    return result;
  }
}
