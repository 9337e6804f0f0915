import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { Failure } from '../../../protocol/failure.ts';
import { findProgram, keepTail, lastLines, spawnTethered } from '../lifeline.ts';
import { GUEST_ARCH, HOST_ARCH } from './arch.ts';

export { GUEST_ARCH };

const SUITE = 'trixie';
const TOOLS = ['mmdebstrap', 'mksquashfs', 'npm'];

/** Turns `apt-get indextargets` lines of "label|address" into sources. None leaves the choice to mmdebstrap. */
export function sourcesFrom(targets: string, mirror: string | undefined): string[] {
  const addressOf = (label: string): string | undefined =>
    targets
      .split('\n')
      .find((line) => line.startsWith(`${label}|`))
      ?.slice(label.length + 1);
  const main = (mirror || addressOf('Debian'))?.replace(/\/$/, '');
  if (!main) return [];
  const security = (mirror ? undefined : addressOf('Debian-Security')?.replace(/\/$/, '')) ?? `${main}-security`;
  return [`deb ${main} ${SUITE} main`, `deb ${security} ${SUITE}-security main`];
}

async function aptSources(): Promise<string[]> {
  const targets = await promisify(execFile)('apt-get', ['indextargets', '--format', '$(LABEL)|$(REPO_URI)']).then(
    ({ stdout }) => stdout,
    () => '',
  );
  return sourcesFrom(targets, process.env.GUESTHOUSE_DEBIAN_MIRROR);
}

/** The part of a line of the build's output that is worth showing. */
export function progressOf(line: string): string | null {
  if (line.startsWith('STEP ')) return line.slice(5);
  const step = /^I: ((?:downloading|extracting|installing|creating tarball)[^.]*)/.exec(line)?.[1];
  return step ? `Debian: ${step.replace(' inside the chroot', '')}` : null;
}

/** Runs the recipe, which leaves the image's files in `directory`. */
export async function buildImage(recipe: string, directory: string, onProgress: (step: string) => void): Promise<void> {
  const missing = TOOLS.filter((tool) => !findProgram(tool));
  if (missing.length > 0) {
    throw new Failure(
      'image_unavailable',
      `The sandbox image cannot be built without ${missing.join(' and ')}. Run "npm run setup" in Guesthouse's folder.`,
    );
  }
  const cross = GUEST_ARCH === HOST_ARCH ? [] : [join(recipe, '../cross/enter.sh'), GUEST_ARCH, 'bash'];
  const args = [...cross, join(recipe, 'build.sh'), GUEST_ARCH, ...(await aptSources())];
  // TERM, so that mmdebstrap can remove its temporary tree.
  const { child, ended } = spawnTethered('bash', args, 'TERM', { cwd: directory });
  const tail = keepTail(child);
  for (const input of [child.stdout, child.stderr]) {
    if (!input) continue;
    createInterface({ input }).on('line', (line) => {
      const step = progressOf(line);
      if (step) onProgress(step);
    });
  }
  await ended;
  if (child.exitCode !== 0) {
    throw new Failure(
      'image_unavailable',
      'The sandbox image could not be built. Check the connection and the free disk space, or name another Debian ' +
        `mirror in GUESTHOUSE_DEBIAN_MIRROR, then try again. The build ended with:\n${lastLines(tail(), 12)}`,
    );
  }
}
