import type { VendorAgentName } from '../../../../protocol/agents.ts';
import type { Arch } from '../../../sandbox/image/arch.ts';
import stored from './pins.json' with { type: 'json' };

// pins.json has every package of each vendor agent, and scripts/pin-agents.ts writes it. Its paths are relative to the
// agent's node_modules.

export interface PinGroup {
  /** Maps a package's folder to its name, version, size and hash, with spaces between them. */
  packages: Record<string, string>;
  /** Maps the path of a symbolic link to the program that it leads to. A link replaces a file of the same path. */
  links: Record<string, string>;
}

/** A guest gets the common group and that of its architecture. */
export type StoredPins = Record<'common' | Arch, PinGroup>;

export interface PackagePin {
  folder: string;
  name: string;
  version: string;
  /** The size of its tarball. */
  bytes: number;
  /** The tarball's SHA-512 hash, as npm writes it. */
  integrity: string;
}

export interface AgentPins {
  packages: PackagePin[];
  links: PinGroup['links'];
}

export function formatPin({ name, version, bytes, integrity }: Omit<PackagePin, 'folder'>): string {
  return `${name} ${version} ${bytes} ${integrity}`;
}

function parsePin([folder, text]: [string, string]): PackagePin {
  const [name = '', version = '', bytes, integrity = ''] = text.split(' ');
  return { folder, name, version, bytes: Number(bytes), integrity };
}

export function getPins(name: VendorAgentName, arch: Arch): AgentPins {
  const { common, [arch]: own }: StoredPins = stored[name];
  return {
    packages: Object.entries({ ...common.packages, ...own.packages }).map(parsePin),
    links: { ...common.links, ...own.links },
  };
}

export function countDownloadBytes({ packages }: AgentPins): number {
  return packages.reduce((total, { bytes }) => total + bytes, 0);
}
