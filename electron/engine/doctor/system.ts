import { totalmem } from 'node:os';
import { findProgram } from '../base/child-process.ts';
import { readTextOr } from '../base/files.ts';
import { readProgramVersion } from '../base/program-version.ts';
import { type Finding, formatSize, okFinding, problemFinding, warningFinding } from './finding.ts';

/** Each directory of a connected folder takes one inotify watch for each running task. */
const MIN_WATCHES = 16_384;

/** Sizes are in bytes. `available` is null on systems that do not count their caches as free memory. */
export function gradeMemory(memory: { total: number; available: number | null; sandbox: number }): Finding {
  const { total, available, sandbox } = memory;
  const found = `${available === null ? '' : `${formatSize(available)} free of `}${formatSize(total)}, and a sandbox may take ${formatSize(sandbox)}.`;
  const smaller = 'a smaller size in Settings → Sandbox, or with "guesthouse size --memory MB".';
  if (sandbox >= total) return problemFinding(`${found} Choose ${smaller}`);
  if (available !== null && available < sandbox)
    return warningFinding(`${found} Close other programs, or choose ${smaller}`);
  return okFinding(found);
}

export function checkMemory(sandboxMb: number): Finding {
  return gradeMemory({
    total: Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY),
    available: process.platform === 'darwin' ? null : process.availableMemory(),
    sandbox: sandboxMb * 1024 ** 2,
  });
}

export async function checkRsync(): Promise<Finding> {
  if (process.platform === 'win32') return okFinding('It is not used on Windows.');
  const version = await readProgramVersion('rsync');
  if ('text' in version && version.major >= 3) return okFinding(`rsync ${version.text}.`);
  const cause = 'failure' in version ? version.failure : `${version.text} is too old`;
  return warningFinding(
    `rsync cannot be used (${cause}), so Guesthouse makes a fence's first copy of a folder by itself, which may be slower. Install rsync 3 or later.`,
  );
}

export async function checkGit(): Promise<Finding> {
  const program = findProgram('git');
  const version = program ? await readProgramVersion(program) : { failure: 'it was not found' };
  if ('text' in version) return okFinding(`git ${version.text}.`);
  const remedy = process.platform === 'darwin' ? 'Install git, as with "xcode-select --install".' : 'Install git.';
  return warningFinding(
    `git cannot be used (${version.failure}), so the copy of a repository has no history, and its work cannot be taken as a branch. ${remedy}`,
  );
}

export function gradeWatchLimit(limit: number): Finding {
  const found = `${limit.toLocaleString('en')} folders can be watched for edits.`;
  if (limit >= MIN_WATCHES) return okFinding(found);
  return warningFinding(
    `${found} A larger project is scanned before each command instead, which is slower. ` +
      'Raise the limit with "sudo sysctl fs.inotify.max_user_watches=524288".',
  );
}

export async function checkWatchLimit(): Promise<Finding> {
  if (process.platform !== 'linux') return okFinding('This system has no limit to check.');
  const limit = await readTextOr('/proc/sys/fs/inotify/max_user_watches', null);
  return limit === null ? okFinding('This system does not tell its limit.') : gradeWatchLimit(Number(limit));
}
