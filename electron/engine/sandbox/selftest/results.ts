import { createHash } from 'node:crypto';
import { readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { hostname, release } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import * as z from 'zod';
import type { SandboxDiagnosis } from '../../../protocol/doctor.ts';
import { ISOLATIONS, SelfTest } from '../../../protocol/isolation.ts';
import type { Isolation } from '../../../protocol/task.ts';
import { makePrivateDirectory, readTextOrEmptySync } from '../../base/files.ts';
import { sha256 } from '../../base/hash.ts';
import { renameWithRetry } from '../../base/held-files.ts';
import { parseJson } from '../../base/json.ts';

/** These checks identify a back end's components. If a detail is a path, that file's change time counts too. */
const COMPONENT_CHECKS = ['qemu', 'vfkit', 'image', 'version'];

const SavedResult = z.object({ circumstances: z.string(), test: SelfTest });

/** Each isolation has a result for this computer. Containers also have one for each machine that a project names. */
export interface TestSubject {
  name: Isolation;
  machine: string | null;
}

let codeHash: Promise<string> | undefined;

/** Hashes the engine's bundle, which contains this file, and the warden's code. */
async function hashEngineCode(sources: string): Promise<string> {
  const warden = join(sources, 'warden');
  const files = (await readdir(warden)).filter((name) => name.endsWith('.py')).map((name) => join(warden, name));
  const hash = createHash('sha256');
  for (const file of [import.meta.filename, ...files.sort()]) hash.update(await readFile(file));
  return hash.digest('hex');
}

/** Hashes everything that a self-test's result depends on. `settings` are the settings that shape the boundary. */
export async function fingerprintBoundary(
  diagnosis: SandboxDiagnosis,
  sources: string,
  settings: unknown,
): Promise<string> {
  const parts = diagnosis.checks.filter(({ name }) => COMPONENT_CHECKS.includes(name));
  const files = parts.map(({ detail }) =>
    isAbsolute(detail) ? stat(detail).then(({ ctimeMs }) => ctimeMs, String) : 0,
  );
  codeHash ??= hashEngineCode(sources);
  const computer = [hostname(), release(), process.getuid?.()];
  const mechanism = diagnosis.isolation.map((each) => each.mechanism);
  const all = [mechanism, parts, await Promise.all(files), await codeHash, computer, settings];
  return sha256(JSON.stringify(all));
}

/**
 * Stores the last self-test of each isolation, even if it is out of date. The file's `circumstances` is the fingerprint
 * at the time of the test. The VM's result is kept in the cache, since it holds for every data folder.
 */
export class SelfTestResults {
  readonly #home: string;
  readonly #cache: string;

  constructor(home: string, cache: string) {
    this.#home = home;
    this.#cache = cache;
  }

  readLast(subject: TestSubject): z.infer<typeof SavedResult> | null {
    return parseJson(readTextOrEmptySync(this.#getPath(subject)), SavedResult);
  }

  async save(subject: TestSubject, fingerprint: string, test: SelfTest): Promise<void> {
    const draft = `${this.#getPath(subject)}.${process.pid}`;
    await makePrivateDirectory(dirname(draft));
    await writeFile(draft, JSON.stringify({ circumstances: fingerprint, test }), { flush: true });
    await renameWithRetry(draft, this.#getPath(subject));
  }

  #getPath({ name, machine }: TestSubject): string {
    const suffix = machine === null ? '' : `-${sha256(machine).slice(0, 16)}`;
    return join(ISOLATIONS[name].hasOwnKernel ? this.#cache : this.#home, `self-test-${name}${suffix}.json`);
  }
}
