import { constants } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import type { HostFolder } from './folder.ts';
import { type Attributes, FLAGS_ATTRIBUTE, fallbackOn } from './system/calls.ts';

/**
 * What a file, link or folder has besides its contents. When metadata is written, an absent field is left unchanged.
 */
export interface Metadata {
  /** The mode includes the set-id and sticky bits. */
  mode?: number;
  owner?: { uid: number; gid: number };
  /** Nanoseconds since 1970, as strings, because JSON numbers are not precise enough. */
  times?: { accessed: string; modified: string; created?: string };
  attributes?: Attributes;
}

/** Returns null if nothing is at the path. */
export async function readMetadata(host: HostFolder, path: string): Promise<Metadata | null> {
  const absolute = host.toAbsolute(path);
  const stats = await host.io.lstat(absolute, { bigint: true }).catch(fallbackOn(['ENOENT', 'ENOTDIR'], null));
  if (!stats) return null;
  const times = { accessed: `${stats.atimeNs}`, modified: `${stats.mtimeNs}`, created: `${stats.birthtimeNs}` };
  const attributes = await host.io.readAttributes(absolute);
  if (stats.isSymbolicLink()) return { times, attributes };
  const owner = { uid: Number(stats.uid), gid: Number(stats.gid) };
  return { mode: Number(stats.mode) & 0o7777, owner, times, attributes };
}

/** Also returns null if the metadata cannot be read, or an ancestor of the path is not a real folder. */
export async function tryReadMetadata(host: HostFolder, path: string): Promise<Metadata | null> {
  const isReachable = (await host.findNonDirectoryParent(path).catch(() => '')) === null;
  return isReachable ? readMetadata(host, path).catch(() => null) : null;
}

export function toFileTimes(milliseconds: number): NonNullable<Metadata['times']> {
  const time = `${BigInt(Math.round(milliseconds * 1000)) * 1000n}`;
  return { accessed: time, modified: time };
}

/**
 * Ignores Windows flags, because Wine and Samba report names that begin with a dot as hidden, as temporary names do.
 */
export function haveSameAttributes(a: Attributes = {}, b: Attributes = {}): boolean {
  return Object.keys({ ...a, ...b }).every((name) => name === FLAGS_ATTRIBUTE || a[name] === b[name]);
}

/** Returns false if any attribute could not be written or removed. */
export async function writeAttributes(host: HostFolder, path: string, wanted: Attributes): Promise<boolean> {
  const present = await host.io.readAttributes(host.toAbsolute(path));
  const names = Object.keys({ ...present, ...wanted }).filter((name) => present[name] !== wanted[name]);
  let isComplete = true;
  // An ACL can take away the permission to write the other attributes, so it is written last.
  for (const name of names.sort((a, b) => Number(/acl|security/i.test(a)) - Number(/acl|security/i.test(b)))) {
    const value = wanted[name];
    await host.io
      .writeAttribute(host.toAbsolute(path), name, value === undefined ? null : Buffer.from(value, 'base64'))
      .catch(() => {
        isComplete = false;
      });
  }
  return isComplete;
}

/**
 * Ignores failure, because some disks keep no times and only a file's owner may set them. Neither should stop an apply.
 */
export async function writeTimes(host: HostFolder, path: string, times: Metadata['times']): Promise<void> {
  if (!times) return;
  const [accessed, modified, created] = [BigInt(times.accessed), BigInt(times.modified), BigInt(times.created ?? 0)];
  await host.io.setTimes(host.toAbsolute(path), { accessed, modified, created }).catch(() => {});
}

/** Returns whether the file has this owner afterwards. */
async function writeOwner(handle: FileHandle, { uid, gid }: NonNullable<Metadata['owner']>): Promise<boolean> {
  const hasOwner = async (): Promise<boolean> => {
    const stats = await handle.stat();
    return stats.uid === uid && stats.gid === gid;
  };
  if (await hasOwner()) return true;
  // Only root may change a file's owner, but changing its group may still be allowed.
  await handle.chown(uid, gid).catch(() => handle.chown(-1, gid).catch(() => {}));
  return hasOwner();
}

/**
 * Sets as much of the metadata as possible, apart from the times, on a file or folder that the writer has just created
 * and has open. Returns false if the owner or an attribute could not be set.
 */
export async function writeOpenMetadata(
  host: HostFolder,
  path: string,
  handle: FileHandle | null,
  { mode, owner, attributes }: Metadata,
): Promise<boolean> {
  const hasOwner = !owner || !handle || (await writeOwner(handle, owner));
  const hasAttributes = !attributes || (await writeAttributes(host, path, attributes));
  if (mode !== undefined) await handle?.chmod(mode).catch(() => {});
  return hasOwner && hasAttributes;
}

/** Like `writeOpenMetadata`, for a folder that is not open. */
export async function writeFolderMetadata(host: HostFolder, path: string, metadata: Metadata): Promise<void> {
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  // Windows cannot open a folder, and has neither modes nor owners for folders.
  const handle = await host.io.open(host.toAbsolute(path), flags).catch(() => null);
  await writeOpenMetadata(host, path, handle, metadata).finally(() => handle?.close());
}
