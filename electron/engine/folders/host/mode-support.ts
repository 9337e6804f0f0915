import { tryRunProgram } from '../../base/child-process.ts';
import { readTextOr } from '../../base/files.ts';
import { isWithin } from '../../sandbox/fence/visibility.ts';
import type { ModeSupport } from '../state/modes.ts';

/** These give every file the same permissions. On Linux, `fuseblk` is the FUSE driver for exFAT or NTFS. */
const TYPES_WITHOUT_MODES = ['vfat', 'msdos', 'exfat', 'ntfs', 'fuseblk'];
const MOUNT_TIMEOUT_MS = 5000;

interface Mount {
  place: string;
  type: string;
  options: string[];
}

/** Parses a line of Linux's /proc/self/mounts, or of what `mount` prints on macOS. */
function parseMount(line: string, platform: NodeJS.Platform): Mount {
  if (platform === 'darwin') {
    const [, place = '', type = ''] = / on (\/.*) \((\w+)[^(]*\)$/.exec(line) ?? [];
    return { place, type, options: [] };
  }
  const [, escaped = '', type = '', options = ''] = line.split(' ');
  const place = escaped.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
  return { place, type, options: options.split(',') };
}

function lacksModes({ type, options }: Mount): boolean {
  // A Windows share stores permissions only with the Unix extensions, or with one of two options.
  const isPlainShare = options.includes('nounix') && !options.includes('cifsacl') && !options.includes('modefromsid');
  return TYPES_WITHOUT_MODES.includes(type) || isPlainShare;
}

/** Finds the folder's disk in a table of mounts. A disk that is not known to lack permissions counts as having them. */
export function findModeSupport(root: string, table: string, platform: NodeJS.Platform): ModeSupport {
  const mounts = table.split('\n').map((line) => parseMount(line, platform));
  const holders = mounts.filter(({ place }) => place && isWithin(root, place));
  const innermost = holders.sort((a, b) => a.place.length - b.place.length).at(-1);
  return innermost && lacksModes(innermost) ? 'none' : 'all';
}

/** The disk is never tried out, because only an apply may write to a connected folder. */
export async function readModeSupport(root: string, platform: NodeJS.Platform): Promise<ModeSupport> {
  if (platform === 'win32') return 'read-only flag';
  const table = await (platform === 'darwin'
    ? tryRunProgram('/sbin/mount', [], { timeout: MOUNT_TIMEOUT_MS })
    : readTextOr('/proc/self/mounts', ''));
  return findModeSupport(root, table ?? '', platform);
}
