import { sha256 } from '../../../base/hash.ts';
import type { Arch } from '../arch.ts';
import { SUITE } from '../mirror.ts';
import { readSignedText } from './signature.ts';
import { unpacked } from './unpack.ts';
import type { Web } from './web.ts';

const LARGEST_RELEASE = 4 * 1024 * 1024;

/** A package's entry in the archive's index. */
export interface Package {
  name: string;
  entry: string;
}

function field(entry: string, name: string): string {
  return new RegExp(`^${name}: (.*)$`, 'm').exec(entry)?.[1] ?? '';
}

/** Parses "a (>= 1), b:any | c" as [[a], [b, c]]. Versions are ignored, since a suite is consistent with itself. */
export function relations({ entry }: Package, name: string): string[][] {
  const groups = field(entry, name).split(',').filter(Boolean);
  return groups.map((group) => group.split('|').map((each) => each.trim().replace(/[ :].*/, '')));
}

export function parseIndex(text: string): Map<string, Package> {
  const packages = text.split('\n\n').map((entry) => ({ name: field(entry, 'Package'), entry }));
  return new Map(packages.map((each) => [each.name, each]));
}

export function packageNamed(index: ReadonlyMap<string, Package>, name: string): Package {
  const found = index.get(name);
  if (!found) throw new Error(`The mirror has no package ${name}.`);
  return found;
}

/** Returns the essential packages, the named packages, and everything that they depend on. */
export function closure(index: ReadonlyMap<string, Package>, names: readonly string[]): Package[] {
  const chosen: Package[] = [];
  const provided = new Set<string>();
  const choose = (name: string): void => {
    const found = packageNamed(index, name);
    if (chosen.includes(found)) return;
    chosen.push(found);
    for (const each of [name, ...relations(found, 'Provides').flat()]) provided.add(each);
  };
  for (const { name, entry } of index.values()) if (entry.includes('\nEssential: yes')) choose(name);
  for (const name of names) choose(name);
  // The loop also visits the packages that it appends to the list.
  for (const each of chosen) {
    for (const options of [...relations(each, 'Pre-Depends'), ...relations(each, 'Depends')]) {
      if (!options.some((name) => provided.has(name))) choose(options.find((name) => index.has(name)) ?? `${options}`);
    }
  }
  return chosen;
}

/**
 * Downloads from an untrusted Debian mirror. Our copy of Debian's key verifies InRelease, InRelease holds the hash of
 * the index, and the index holds the hash of each package.
 */
export class Archive {
  readonly #web: Web;
  readonly #address: string;

  constructor(web: Web, address: string) {
    this.#web = web;
    this.#address = address;
  }

  async index(arch: Arch, armoredKey: string): Promise<Map<string, Package>> {
    const document = await this.#web.download(`${this.#address}/dists/${SUITE}/InRelease`, LARGEST_RELEASE);
    const release = await readSignedText(document, armoredKey);
    if (release === null)
      throw new Error(
        "The mirror's InRelease is not signed by Debian's archive key, or this computer's date is wrong.",
      );
    if (field(release, 'Codename') !== SUITE) throw new Error(`The mirror's InRelease is not that of ${SUITE}.`);
    const path = `main/binary-${arch}/Packages.xz`;
    const [, hash = '', size] = new RegExp(`^ ([0-9a-f]{64}) +(\\d+) ${path}$`, 'm').exec(release) ?? [];
    if (!size) throw new Error(`The mirror's InRelease lists no packages for ${arch}.`);
    const packed = await this.#checked(`dists/${SUITE}/${path}`, hash, Number(size));
    return parseIndex((await unpacked(packed)).toString('latin1'));
  }

  fetch({ entry }: Package): Promise<Buffer> {
    return this.#checked(field(entry, 'Filename'), field(entry, 'SHA256'), Number(field(entry, 'Size')));
  }

  async #checked(path: string, hash: string, size: number): Promise<Buffer> {
    const bytes = await this.#web.download(`${this.#address}/${path.replaceAll('+', '%2b')}`, size);
    if (sha256(bytes) === hash) return bytes;
    throw new Error(`The mirror's ${path} is not the file that Debian signed.`);
  }
}
