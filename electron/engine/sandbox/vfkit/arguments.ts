import { posix } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import type { SandboxSize } from '../../../protocol/settings.ts';
import { GUEST_ARCH } from '../image/arch.ts';
import type { Image } from '../image/recipe.ts';
import { getCommonKernelOptions } from '../vm/kernel-options.ts';

const LINK_PORT = 22;
/** A socket's address holds 104 bytes, including the closing zero. */
const MAX_SOCKET_PATH_BYTES = 103;
export const RUN_FOLDER_PREFIX = 'guesthouse-';

export interface VfkitPlan extends SandboxSize {
  image: Image;
}

/** Each vfkit has a run folder, which only the user may enter, with the files through which it is reached. */
export function getRunFiles(runFolder: string): Record<'link' | 'control' | 'console', string> {
  return { link: `${runFolder}/link`, control: `${runFolder}/control`, console: `${runFolder}/console` };
}

/**
 * Falls back on /tmp if a socket's path would be too long or need escaping. vfkit reads the path as a URL, and would
 * listen at the escaped spelling.
 */
export function chooseRunFolderParent(temporary: string): string {
  const { control } = getRunFiles(posix.join(temporary, `${RUN_FOLDER_PREFIX}XXXXXX`));
  return /^\/[\w./-]+$/.test(control) && control.length <= MAX_SOCKET_PATH_BYTES ? temporary : '/tmp';
}

/** vfkit splits its options at commas, and has no way to escape one. */
function checkPath(path: string): string {
  if (!/[,"]/.test(path)) return path;
  throw new Failure(
    'vm_boot_failed',
    `vfkit cannot use ${path}, because the path has a comma or a quotation mark. Choose other folders with ` +
      'GUESTHOUSE_HOME and GUESTHOUSE_CACHE, or set GUESTHOUSE_HYPERVISOR=qemu.',
  );
}

/** There is no "virtio-net" or "virtio-fs" device, so the guest has no network and no shared folder. */
function machineArguments({ cpus, memoryMb, image }: VfkitPlan, runFolder: string): string[] {
  const files = getRunFiles(runFolder);
  // Apple's hypervisor reboots a guest that restarts itself, so "panic=0" makes the guest halt after a panic.
  const commandLine = `console=hvc0 panic=0 ${getCommonKernelOptions(GUEST_ARCH)} guesthouse.vsock=${LINK_PORT}`;
  const kernel = checkPath(image.bzImage ?? image.kernel);
  return [
    ...['--cpus', String(cpus), '--memory', String(memoryMb), '--log-level', 'error'],
    ...['--bootloader', `linux,kernel=${kernel},initrd=${checkPath(image.initrd)},cmdline="${commandLine}"`],
    ...['--restful-uri', `unix://${files.control}`],
    ...['--device', `virtio-serial,logFilePath=${files.console}`, '--device', 'virtio-rng'],
  ];
}

export function taskArguments(
  plan: VfkitPlan,
  runFolder: string,
  disk: string,
  seed: string,
  drives: readonly string[] = [],
): string[] {
  return [
    ...machineArguments(plan, runFolder),
    ...['--device', `virtio-blk,path=${checkPath(plan.image.root)},readonly`],
    ...['--device', `virtio-blk,path=${checkPath(disk)}`],
    ...[seed, ...drives].flatMap((file) => ['--device', `virtio-blk,path=${checkPath(file)},readonly`]),
    // With "connect", only the host can open a connection. The guest can reach nothing on the host over vsock.
    ...['--device', `virtio-vsock,port=${LINK_PORT},socketURL=${getRunFiles(runFolder).link},connect`],
  ];
}
