import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { hostname, release } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';
import * as z from 'zod';
import { ISOLATIONS, SelfTest } from '../../../protocol/isolation.ts';
import type { Diagnosis } from '../../../protocol/machine.ts';
import type { Isolation } from '../../../protocol/task.ts';

/** These checks identify a back end's components. If a detail is a path, that file's change time counts too. */
const PARTS = ['qemu', 'vfkit', 'image', 'version'];

const Remembered = z.object({ circumstances: z.string(), test: SelfTest });

let build: Promise<string> | undefined;

/** Hashes the engine's bundle, which contains this file, and the warden's code. */
async function buildIn(sources: string): Promise<string> {
  const warden = join(sources, 'warden');
  const files = (await readdir(warden)).filter((name) => name.endsWith('.py')).map((name) => join(warden, name));
  const hash = createHash('sha256');
  for (const file of [import.meta.filename, ...files.sort()]) hash.update(await readFile(file));
  return hash.digest('hex');
}

/** Hashes everything that a self-test's result depends on. `settings` are the settings that shape the boundary. */
export async function circumstancesOf(diagnosis: Diagnosis, sources: string, settings: unknown): Promise<string> {
  const parts = diagnosis.checks.filter(({ name }) => PARTS.includes(name));
  const files = parts.map(({ detail }) =>
    isAbsolute(detail) ? stat(detail).then(({ ctimeMs }) => ctimeMs, String) : 0,
  );
  build ??= buildIn(sources);
  const computer = [hostname(), release(), process.getuid?.()];
  const mechanism = diagnosis.isolation.map((each) => each.mechanism);
  const all = [mechanism, parts, await Promise.all(files), await build, computer, settings];
  return createHash('sha256').update(JSON.stringify(all)).digest('hex');
}

/**
 * Stores the last self-test of each isolation, even if it is out of date. The file's `circumstances` is the fingerprint
 * at the time of the test. The VM's result is kept in the cache, since it holds for every data folder.
 */
export class TestMemory {
  readonly #home: string;
  readonly #cache: string;

  constructor(home: string, cache: string) {
    this.#home = home;
    this.#cache = cache;
  }

  last(name: Isolation): z.infer<typeof Remembered> | null {
    try {
      return Remembered.parse(JSON.parse(readFileSync(this.#fileOf(name), 'utf8')));
    } catch {
      return null;
    }
  }

  async remember(name: Isolation, circumstances: string, test: SelfTest): Promise<void> {
    const draft = `${this.#fileOf(name)}.${process.pid}`;
    await mkdir(dirname(draft), { recursive: true, mode: 0o700 });
    await writeFile(draft, JSON.stringify({ circumstances, test }), { flush: true });
    await rename(draft, this.#fileOf(name));
  }

  #fileOf(name: Isolation): string {
    return join(ISOLATIONS[name].hasOwnSystem ? this.#cache : this.#home, `self-test-${name}.json`);
  }
}
