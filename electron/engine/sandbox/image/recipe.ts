import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { Failure } from '../../../protocol/failure.ts';
import { lastLines } from '../../base/child-process.ts';
import type { OnStep } from '../sandbox.ts';

/** The recipe (vm-images/recipe/build.sh) produces these files, which every image has. */
export const IMAGE_FILES = ['kernel', 'initrd', 'root.squashfs', 'sources'];
/** An x64 image also has its kernel as Debian packs it. An arm64 image has no such file, nor has an older x64 one. */
export const BZIMAGE_FILE = 'bzImage';

/** Lists the files that an image's digest covers. Adding or removing the optional one changes the digest. */
export function listImageFiles(directory: string): string[] {
  return existsSync(join(directory, BZIMAGE_FILE)) ? [...IMAGE_FILES, BZIMAGE_FILE] : IMAGE_FILES;
}

/** A built image. `kernel`, `bzImage`, `initrd` and `root` are the paths of its files. */
export interface Image {
  digest: string;
  kernel: string;
  /** On x64, `kernel` is an ELF file, which QEMU starts sooner. Apple's boot loader needs this form of it. */
  bzImage?: string;
  initrd: string;
  root: string;
  /** The addresses that the image's package managers fetch from. */
  sources: string[];
}

export interface BuildOptions {
  /** The folder of build.sh. The folders `cross`, `builder` and `guest` lie beside it. */
  recipe: string;
  /** The folder that receives the image's files. */
  directory: string;
  signal: AbortSignal;
  onProgress(step: string): void;
}

/** Returns the part of a line of build output that is worth showing, if any. */
function parseProgress(line: string): string | null {
  if (line.startsWith('STEP ')) return line.slice(5);
  const step = /^I: ((?:downloading|extracting|installing|creating tarball)[^.]*)/.exec(line)?.[1];
  return step ? `Debian: ${step.replace(' inside the chroot', '')}` : null;
}

/** Reports the steps in the recipe's output, and returns a function that reads the output's last lines. */
export function reportBuildProgress(outputs: readonly (Readable | null)[], onProgress: OnStep): () => string {
  let tail = '';
  for (const input of outputs) {
    if (!input) continue;
    createInterface({ input }).on('line', (line) => {
      tail = lastLines(`${tail}\n${line}`, 12);
      const step = parseProgress(line);
      if (step) onProgress(step);
    });
  }
  return () => tail.trim();
}

export function buildFailure(lastOutput: string): Failure {
  return new Failure(
    'image_unavailable',
    'The sandbox image could not be built. Check the connection and the free disk space, or name another Debian ' +
      `mirror in GUESTHOUSE_DEBIAN_MIRROR, then try again. The build ended with:\n${lastOutput}`,
  );
}
