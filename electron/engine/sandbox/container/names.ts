import { randomBytes } from 'node:crypto';
import { GUEST_HOME, GUEST_WORK } from '../sandbox.ts';

// Whatever the engine makes in a runtime has this label and a name of these forms. The clean-up asks for both, since
// anything that the user derives from one of our images inherits the label.

/** Its value identifies the data folder. */
export const OWNER_LABEL = 'app.guesthouse.owner';

/** The folders that are volumes, and so outlast a container that the user prunes. The rest is the container's own layer. */
export const VOLUME_FOLDERS = { work: GUEST_WORK, home: GUEST_HOME };
export type VolumeKind = keyof typeof VOLUME_FOLDERS;
export const VOLUME_KINDS = Object.keys(VOLUME_FOLDERS) as VolumeKind[];

export const DISK_ID_PATTERN = /^[0-9a-f]{16}$/;
const NAME_PATTERN = /^(?:localhost\/)?guesthouse-([0-9a-f]{16})(?:-work|-home|-helper|:disk)?$/;

/** A disk is all that one sandbox keeps in a runtime: its container, its volumes and, for a clone, an image. */
export function newDiskId(): string {
  return randomBytes(8).toString('hex');
}

export function getContainerName(id: string): string {
  return `guesthouse-${id}`;
}

/** A helper is a short-lived container that copies volumes or examines an image. */
export function getHelperName(id: string): string {
  return `guesthouse-${id}-helper`;
}

export function getVolumeName(id: string, kind: VolumeKind): string {
  return `guesthouse-${id}-${kind}`;
}

/** The tag only keeps a clone's image from being pruned as unused. It is run by its digest. */
export function getCloneTag(id: string): string {
  return `localhost/guesthouse-${id}:disk`;
}

/** Returns the disk that a container, a volume or an image belongs to, or null if the name is not one of ours. */
export function parseDiskId(name: string): string | null {
  return NAME_PATTERN.exec(name)?.[1] ?? null;
}

/** Podman leaves the algorithm out of an image's id, and Docker does not. */
export function toDigest(id: string): string {
  return `sha256:${id.trim().replace(/^sha256:/, '')}`;
}
