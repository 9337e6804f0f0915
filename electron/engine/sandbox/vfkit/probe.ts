import { existsSync } from 'node:fs';
import { mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { findProgram } from '../../base/child-process.ts';
import { sha256 } from '../../base/hash.ts';
import { getVfkitInstallAdvice } from '../install-advice.ts';
import { runTestBoot } from '../vm/test-boot.ts';
import { type BootOptions, bootVfkit } from './boot.ts';

export type VfkitProbe = Pick<BootOptions, 'vfkit' | 'plan' | 'scripts' | 'deadlineMs'>;

/** Uses GUESTHOUSE_VFKIT if it is set. Otherwise it looks beside the engine's Node, as in the app, and then on PATH. */
export function findVfkit(named = process.env.GUESTHOUSE_VFKIT, node = process.execPath): string | Failure {
  return (
    (named ? findProgram(named) : (findProgram(join(dirname(node), 'vfkit')) ?? findProgram('vfkit'))) ??
    new Failure(
      'vfkit_missing',
      `vfkit, which runs the sandbox on macOS, was not found (${named || 'vfkit'}). ${getVfkitInstallAdvice()}, ` +
        'or name it in GUESTHOUSE_VFKIT, then try again. Nothing was run on this computer instead.',
    )
  );
}

async function probeVfkit({ vfkit, plan, scripts, deadlineMs }: VfkitProbe): Promise<string | null> {
  const fault = await runTestBoot((machine) => bootVfkit({ ...machine, vfkit, plan }), scripts, deadlineMs);
  if (fault?.timedOut) return `A test boot with vfkit did not finish in ${deadlineMs / 1000} seconds.`;
  return fault && `A test boot with vfkit failed: ${fault.output}`;
}

/**
 * Tests whether vfkit boots the guest. A success is cached on disk for each vfkit, system and image. A failure
 * is remembered only until this engine ends.
 */
export class VfkitProbes {
  readonly #cache: string;
  readonly #results = new Map<string, Promise<string | null>>();

  constructor(cache: string) {
    this.#cache = cache;
  }

  /** Returns what went wrong in the test boot, or null if it passed. */
  async findFault(probe: VfkitProbe, recheck: boolean): Promise<string | null> {
    const { vfkit, plan } = probe;
    const identity = `${vfkit}\0${(await stat(vfkit)).mtimeMs}\0${release()}\0${plan.image.digest}`;
    const proof = join(this.#cache, `vfkit-pass-${sha256(identity).slice(0, 16)}`);
    const find = async (): Promise<string | null> => {
      if (!recheck && existsSync(proof)) return null;
      const fault = await probeVfkit(probe);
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
