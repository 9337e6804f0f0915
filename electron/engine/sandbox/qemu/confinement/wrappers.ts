import { extname, join } from 'node:path';
import { tryRealPath } from '../../fence/visibility.ts';
import type { AllowedPaths } from './files.ts';

// A wrapper is a program that confines QEMU and then runs it. This file builds each wrapper's arguments. Descriptors 3,
// 5 and 6 are QEMU's, and `spawnTethered` uses 4.

/** bubblewrap reads its seccomp filter from the first, and writes its child's process id to the second. */
export const [FILTER_DESCRIPTOR, INFO_DESCRIPTOR] = [7, 8];

/**
 * The file system starts empty and stays read-only. A user namespace keeps the account's groups and its identity for
 * ACLs, so whoever may open /dev/kvm outside may open it inside.
 */
export function bubblewrapArguments(view: AllowedPaths, executable: string | null, directory: string): string[] {
  return [
    ...['--unshare-user', '--unshare-net', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup'],
    ...['--hostname', 'guesthouse', '--cap-drop', 'ALL', '--die-with-parent', '--as-pid-1'],
    ...['--seccomp', String(FILTER_DESCRIPTOR), '--info-fd', String(INFO_DESCRIPTOR)],
    ...view.read.flatMap((path) => ['--ro-bind', path, path]),
    ...view.write.flatMap((path) => ['--bind', path, path]),
    ...view.devices.flatMap((path) => ['--dev-bind', path, path]),
    // The loader and QEMU find their own folder by this link, which is all that they need of /proc.
    ...(executable ? ['--symlink', executable, '/proc/self/exe'] : []),
    ...['--dir', directory, '--chdir', directory, '--remount-ro', '/', '--'],
  ];
}

export interface LandlockRequest {
  view: AllowedPaths;
  /** A seccomp filter, in base64. */
  filter: string;
  descriptors: number[];
}

/** Builds the arguments with which Node runs landlock-main. */
export function landlockArguments(view: AllowedPaths, filter: Buffer): string[] {
  const request: LandlockRequest = { view, filter: filter.toString('base64'), descriptors: [0, 1, 2, 3, 5, 6] };
  return [join(import.meta.dirname, `landlock-main${extname(import.meta.filename)}`), JSON.stringify(request)];
}

/** What Apple's hypervisor needs is not documented, so this profile allows by default and denies by category. */
const BASE_SEATBELT_PROFILE = `(version 1)
(allow default)
(deny network* process-fork mach-lookup appleevent-send lsopen signal file-read-data file-read-xattr file-write*)
(allow signal (target self))
(allow file-read-data (literal "/" "/dev/random"))`;

/** Builds the arguments of sandbox-exec. Paths are passed as parameters, so none can inject text into the profile. */
export function seatbeltArguments(view: AllowedPaths): string[] {
  const grants = [
    ...view.read.map((path) => ({ path, rights: 'file-read*' })),
    ...[...view.write, ...view.devices].map((path) => ({ path, rights: 'file-read* file-write-data' })),
  ];
  const rules = grants.map(({ rights }, index) => `(allow ${rights} (subpath (param "P${index}")))`);
  const values = grants.flatMap(({ path }, index) => ['-D', `P${index}=${tryRealPath(path) ?? path}`]);
  return ['-p', [BASE_SEATBELT_PROFILE, ...rules].join('\n'), ...values, '--'];
}
