import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { standInVfkit } from '../e2e/support/vfkit/stand-in.ts';
import { cacheFolder } from '../electron/client/places.ts';
import { Failure } from '../electron/protocol/failure.ts';
import { main, ROOT, run } from './steps/run.ts';

// Runs the contract suite on a VM that this computer would not choose, and then that VM's own tests.

const KINDS = ['arm64', 'vfkit'];

await main(async () => {
  const kinds = process.argv.slice(2);
  if (kinds.length === 0 || kinds.some((kind) => !KINDS.includes(kind)))
    throw new Failure('usage', `Name ${KINDS.join(' or ')}, or both.`);
  const env = { ...process.env };
  // A cache of its own, since the clean-up takes any image but the host's for an old one.
  if (kinds.includes('arm64'))
    Object.assign(env, { GUESTHOUSE_GUEST_ARCH: 'arm64', GUESTHOUSE_CACHE: join(cacheFolder(), 'arm64') });
  const setUp = await run(process.execPath, [join(ROOT, 'scripts', 'setup.ts')], { env });
  if (setUp !== 0) return setUp;

  const folder = await mkdtemp(join(tmpdir(), 'guesthouse-test-'));
  try {
    if (kinds.includes('vfkit')) Object.assign(env, standInVfkit(folder, env.GUESTHOUSE_GUEST_ARCH).variables);
    const contract = await run('vitest', ['run', '--project', 'vm', 'contract', '-t', 'vm'], { env });
    return (await run('vitest', ['run', '--project', 'slow', ...kinds], { env })) || contract;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
});
