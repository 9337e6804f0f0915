import { createHash } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { hostname, release } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { SelfTest } from '../../../protocol/isolation.ts';
import type { Diagnosis } from '../../../protocol/machine.ts';
import type { Isolation } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';

/** The checks of a back end that say what it is made of. One that is a path stands for that file. */
const PARTS = ['qemu', 'vfkit', 'image', 'version'];

const Remembered = z.object({ circumstances: z.string(), test: SelfTest });

let build: Promise<string> | undefined;

/** Stands for the engine's own code, and for the warden's. */
async function buildIn(sources: string): Promise<string> {
  const warden = join(sources, 'warden');
  const files = (await readdir(warden)).filter((name) => name.endsWith('.py')).map((name) => join(warden, name));
  const hash = createHash('sha256');
  for (const file of [import.meta.filename, ...files.sort()]) hash.update(await readFile(file));
  return hash.digest('hex');
}

/** Stands for all that a self-test's result depends on. `settings` are those that shape the boundary. */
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

/** The last self-test, whatever has changed since. */
export function lastTest(db: Database, name: Isolation): z.infer<typeof Remembered> | null {
  return Remembered.safeParse(JSON.parse(db.setting(`self-test/${name}`) ?? 'null')).data ?? null;
}

export function rememberTest(db: Database, name: Isolation, circumstances: string, test: SelfTest): void {
  db.saveSetting(`self-test/${name}`, JSON.stringify({ circumstances, test }));
}
