import { decompress } from './unpack.ts';

/** The disks and the link need these drivers, on either hypervisor. A driver that is built in has no module file. */
const DRIVERS = ['virtio_pci', 'virtio_blk', 'virtio_console', 'virtio_rng', 'ext4', 'vmw_vsock_virtio_transport'];
/** This driver lets a test that has no vsock device connect from inside the guest. */
const LOOPBACK_DRIVER = 'vsock_loopback';
const FOLDERS = ['bin', 'dev', 'modules', 'proc', 'root', 'sys'];

/** The content is null for a folder. */
type CpioEntry = readonly [name: string, content: Buffer | null];

/** Writes the "newc" format, which the kernel unpacks. Every entry is owned by root and executable. */
function packCpio(items: readonly CpioEntry[]): Buffer {
  const padded = (bytes: Buffer): Buffer[] => [bytes, Buffer.alloc(-bytes.length & 3)];
  const parts = [...items, ['TRAILER!!!', null] as const].flatMap(([name, content], inode) => {
    const mode = content ? 0o100755 : 0o040755;
    const fields = [inode + 1, mode, 0, 0, 1, 0, content?.length ?? 0, 0, 0, 0, 0, name.length + 1, 0];
    const header = `070701${fields.map((number) => number.toString(16).padStart(8, '0')).join('')}${name}\0`;
    return [...padded(Buffer.from(header)), ...padded(content ?? Buffer.alloc(0))];
  });
  return Buffer.concat(parts);
}

/** Returns the named modules decompressed, each after its dependencies. `modules` holds a kernel package's modules. */
export async function sortModulesByDependency(
  modules: ReadonlyMap<string, Buffer>,
  names: readonly string[],
): Promise<Buffer[]> {
  const order = new Map<string, Buffer>();
  const add = async (name: string): Promise<void> => {
    const packed = modules.get(name);
    if (!packed || order.has(name)) return;
    const module = await decompress(packed);
    const needs = /\0depends=([\w,-]*)/.exec(module.toString('latin1'))?.[1] ?? '';
    for (const need of needs.split(',')) await add(need.replaceAll('-', '_'));
    order.set(name, module);
  };
  for (const name of names) await add(name);
  return [...order.values()];
}

export async function buildInitramfs(
  init: Buffer,
  busybox: Buffer,
  modules: ReadonlyMap<string, Buffer>,
): Promise<Buffer> {
  const drivers = await sortModulesByDependency(modules, [...DRIVERS, LOOPBACK_DRIVER]);
  return packCpio([
    ...FOLDERS.map((name) => [name, null] as const),
    ['init', init],
    ['bin/busybox', busybox],
    ...drivers.map((module, place) => [`modules/${100 + place}.ko`, module] as const),
  ]);
}
