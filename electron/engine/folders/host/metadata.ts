import { constants } from 'node:fs';
import type { HostFolder } from './folder.ts';
import { type Attributes, FLAGS } from './system/calls.ts';

/** What a file, link or folder carries beside its contents. A field that is absent is left as it is. */
export interface Metadata {
  /** With the set-id and sticky bits. */
  mode?: number;
  owner?: { uid: number; gid: number };
  /** Nanoseconds since 1970, as text, since JSON has no numbers that are exact enough. */
  times?: { accessed: string; modified: string; created?: string };
  attributes?: Attributes;
}

/** Null when nothing is there. */
export async function readMetadata(host: HostFolder, path: string): Promise<Metadata | null> {
  if (!(await host.stat(path))) return null;
  const stats = await host.io.lstat(host.at(path), { bigint: true });
  const times = { accessed: `${stats.atimeNs}`, modified: `${stats.mtimeNs}`, created: `${stats.birthtimeNs}` };
  const attributes = await host.io.readAttributes(host.at(path));
  if (stats.isSymbolicLink()) return { times, attributes };
  const owner = { uid: Number(stats.uid), gid: Number(stats.gid) };
  return { mode: Number(stats.mode) & 0o7777, owner, times, attributes };
}

/** Null also when it cannot be read, or lies below something that is not a real folder. */
export async function tryReadMetadata(host: HostFolder, path: string): Promise<Metadata | null> {
  const isReachable = (await host.badParent(path).catch(() => '')) === null;
  return isReachable ? readMetadata(host, path).catch(() => null) : null;
}

export function timesAt(milliseconds: number): NonNullable<Metadata['times']> {
  const time = `${BigInt(Math.round(milliseconds * 1000)) * 1000n}`;
  return { accessed: time, modified: time };
}

/** Flags do not count: Wine and Samba report a name that begins with a dot as hidden, and temporary names do begin so. */
export function sameAttributes(a: Attributes = {}, b: Attributes = {}): boolean {
  return Object.keys({ ...a, ...b }).every((name) => name === FLAGS || a[name] === b[name]);
}

/** False when one of them could not be written or removed. */
export async function writeAttributes(host: HostFolder, path: string, wanted: Attributes): Promise<boolean> {
  const present = await host.io.readAttributes(host.at(path));
  const names = Object.keys({ ...present, ...wanted }).filter((name) => present[name] !== wanted[name]);
  let isWhole = true;
  // An ACL can take away the permission that writing the others needs, so it goes last.
  for (const name of names.sort((a, b) => Number(/acl|security/i.test(a)) - Number(/acl|security/i.test(b)))) {
    const value = wanted[name];
    await host.io
      .writeAttribute(host.at(path), name, value === undefined ? null : Buffer.from(value, 'base64'))
      .catch(() => {
        isWhole = false;
      });
  }
  return isWhole;
}

/** Some disks keep no times, and only a file's owner may set them. Neither is a reason to hold a file. */
export async function writeTimes(host: HostFolder, path: string, times: Metadata['times']): Promise<void> {
  if (!times) return;
  const [accessed, modified, created] = [BigInt(times.accessed), BigInt(times.modified), BigInt(times.created ?? 0)];
  await host.io.setTimes(host.at(path), { accessed, modified, created }).catch(() => {});
}

/**
 * Gives a file or a folder that the writer has just made all of this that it can. False when the owner or an attribute
 * could not be given.
 */
export async function writeMetadata(host: HostFolder, path: string, metadata: Metadata): Promise<boolean> {
  const { mode, owner, attributes, times } = metadata;
  // Windows opens no folder, and has neither modes nor owners for them.
  const handle = await host.io.open(host.at(path), constants.O_RDONLY | constants.O_NOFOLLOW).catch(() => null);
  let isWhole = true;
  try {
    if (owner && handle) {
      // Only root may give a file away, but its group may still be ours to choose.
      await handle.chown(owner.uid, owner.gid).catch(() => handle.chown(-1, owner.gid).catch(() => {}));
      const { uid, gid } = await handle.stat();
      isWhole = uid === owner.uid && gid === owner.gid;
    }
    if (attributes && !(await writeAttributes(host, path, attributes))) isWhole = false;
    if (mode !== undefined) await handle?.chmod(mode).catch(() => {});
  } finally {
    await handle?.close();
  }
  await writeTimes(host, path, times);
  return isWhole;
}
