import { sha256 } from '../../../base/hash.ts';
import type { Arch } from '../arch.ts';
import { SUITE } from '../mirror.ts';
import type { HttpClient } from './http-client.ts';
import { readSignedText } from './signature.ts';
import { decompress } from './unpack.ts';

const MAX_RELEASE_BYTES = 4 * 1024 * 1024;

/** A package's entry in the archive's index. */
export interface DebianPackage {
  name: string;
  entry: string;
}

function readField(entry: string, name: string): string {
  return new RegExp(`^${name}: (.*)$`, 'm').exec(entry)?.[1] ?? '';
}

/** Parses "a (>= 1), b:any | c" as [[a], [b, c]]. Versions are ignored, since a suite is consistent with itself. */
export function parseRelations({ entry }: DebianPackage, name: string): string[][] {
  const groups = readField(entry, name).split(',').filter(Boolean);
  return groups.map((group) => group.split('|').map((each) => each.trim().replace(/[ :].*/, '')));
}

export function parseIndex(text: string): Map<string, DebianPackage> {
  const packages = text.split('\n\n').map((entry) => ({ name: readField(entry, 'Package'), entry }));
  return new Map(packages.map((each) => [each.name, each]));
}

export function getPackage(index: ReadonlyMap<string, DebianPackage>, name: string): DebianPackage {
  const found = index.get(name);
  if (!found) throw new Error(`The mirror has no package ${name}.`);
  return found;
}

/** Returns the essential packages, the named packages, and everything that they depend on. */
export function resolveDependencies(
  index: ReadonlyMap<string, DebianPackage>,
  names: readonly string[],
): DebianPackage[] {
  const chosen: DebianPackage[] = [];
  const provided = new Set<string>();
  const choose = (name: string): void => {
    const found = getPackage(index, name);
    if (chosen.includes(found)) return;
    chosen.push(found);
    for (const each of [name, ...parseRelations(found, 'Provides').flat()]) provided.add(each);
  };
  for (const { name, entry } of index.values()) if (entry.includes('\nEssential: yes')) choose(name);
  for (const name of names) choose(name);
  // The loop also visits the packages that it appends to the list.
  for (const each of chosen) {
    for (const options of [...parseRelations(each, 'Pre-Depends'), ...parseRelations(each, 'Depends')]) {
      if (!options.some((name) => provided.has(name))) choose(options.find((name) => index.has(name)) ?? `${options}`);
    }
  }
  return chosen;
}

/**
 * Downloads from an untrusted Debian mirror. Our copy of Debian's key verifies InRelease, InRelease holds the hash of
 * the index, and the index holds the hash of each package.
 */
export class DebianArchive {
  readonly #client: HttpClient;
  readonly #address: string;

  constructor(client: HttpClient, address: string) {
    this.#client = client;
    this.#address = address;
  }

  async fetchIndex(arch: Arch, armoredKey: string): Promise<Map<string, DebianPackage>> {
    const document = await this.#client.download(`${this.#address}/dists/${SUITE}/InRelease`, MAX_RELEASE_BYTES);
    const release = await readSignedText(document, armoredKey);
    if (release === null)
      throw new Error(
        "The mirror's InRelease is not signed by Debian's archive key, or this computer's date is wrong.",
      );
    if (readField(release, 'Codename') !== SUITE) throw new Error(`The mirror's InRelease is not that of ${SUITE}.`);
    const path = `main/binary-${arch}/Packages.xz`;
    const [, hash = '', size] = new RegExp(`^ ([0-9a-f]{64}) +(\\d+) ${path}$`, 'm').exec(release) ?? [];
    if (!size) throw new Error(`The mirror's InRelease lists no packages for ${arch}.`);
    const packed = await this.#downloadVerified(`dists/${SUITE}/${path}`, hash, Number(size));
    return parseIndex((await decompress(packed)).toString('latin1'));
  }

  fetchPackage({ entry }: DebianPackage): Promise<Buffer> {
    return this.#downloadVerified(
      readField(entry, 'Filename'),
      readField(entry, 'SHA256'),
      Number(readField(entry, 'Size')),
    );
  }

  async #downloadVerified(path: string, hash: string, size: number): Promise<Buffer> {
    const bytes = await this.#client.download(`${this.#address}/${path.replaceAll('+', '%2b')}`, size);
    if (sha256(bytes) === hash) return bytes;
    throw new Error(`The mirror's ${path} is not the file that Debian signed.`);
  }
}
