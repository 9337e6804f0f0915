import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Failure } from '../../../protocol/failure.ts';
import { whileAbortable } from '../../base/abort.ts';
import { findProgram, spawnTethered } from '../../base/child-process.ts';
import { GUEST_ARCH, HOST_ARCH } from './arch.ts';
import { type BootBuilder, buildInVm } from './builder/builder.ts';
import { DEBIAN_KEYRING, findMirror, getSnapshotMirror, type Mirror } from './mirror.ts';
import { type BuildOptions, buildFailure, reportBuildProgress } from './recipe.ts';

/** Returns why the recipe cannot run directly on this computer, or null if it can. */
async function findHostBuildObstacle(): Promise<string | null> {
  if (process.platform !== 'linux') return 'this is not Linux';
  const missing = ['mmdebstrap', 'mksquashfs'].filter((tool) => !findProgram(tool));
  if (!existsSync(DEBIAN_KEYRING)) missing.push('debian-archive-keyring');
  if (missing.length > 0) return `there is no ${missing.join(' or ')}`;
  // An older system's keyring cannot verify the current Debian. Each key contains its release's name as plain text.
  if (!/bookworm|trixie/.test(readFileSync(DEBIAN_KEYRING, 'latin1'))) return 'debian-archive-keyring is too old';
  return promisify(execFile)('mmdebstrap', ['--unshare-helper', 'unshare', '--mount', 'true']).then(
    () => null,
    () => 'your account may not make a user namespace with a range of ids',
  );
}

/** Without a mirror, mmdebstrap chooses its own. */
async function buildOnHost(
  { recipe, directory, signal, onProgress }: BuildOptions,
  mirror: Mirror | null,
): Promise<void> {
  const cross = GUEST_ARCH === HOST_ARCH ? [] : [join(recipe, '../cross/enter.sh'), GUEST_ARCH, 'bash'];
  const args = [...cross, join(recipe, 'build.sh'), GUEST_ARCH, ...(mirror?.sources ?? [])];
  // The signal is TERM, so that mmdebstrap can remove its temporary tree.
  const { child, ended, terminate } = spawnTethered('bash', args, 'TERM', { cwd: directory });
  const readLastLines = reportBuildProgress([child.stdout, child.stderr], onProgress);
  await whileAbortable(signal, terminate, ended);
  signal.throwIfAborted();
  if (child.exitCode !== 0) throw buildFailure(readLastLines());
}

/** Runs the recipe directly on this computer if possible, and otherwise in a builder VM. */
export async function buildImage(build: BuildOptions, bootBuilder?: BootBuilder): Promise<void> {
  const setting = process.env.GUESTHOUSE_BUILD_ON;
  if (setting && setting !== 'host' && setting !== 'vm')
    throw new Failure('usage', `GUESTHOUSE_BUILD_ON must be host or vm, and is ${JSON.stringify(setting)}.`);
  if (!findProgram('npm') && !findProgram('npm.cmd'))
    throw new Failure('image_unavailable', 'The sandbox image cannot be built without npm, which comes with Node.js.');
  const mirror = await findMirror();
  if (!bootBuilder || setting === 'host') return buildOnHost(build, mirror);
  const why = setting === 'vm' ? 'GUESTHOUSE_BUILD_ON asks for it' : await findHostBuildObstacle();
  if (!why) return buildOnHost(build, mirror);
  build.onProgress(`Using a builder VM, because ${why}`);
  return buildInVm(build, mirror ?? getSnapshotMirror(new Date()), bootBuilder);
}
