import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sha256 } from '../../base/hash.ts';
import { readGuestScripts } from '../link/seed.ts';
import { GUEST_SCRIPTS } from '../sandbox.ts';

/** Maps each folder of vm-images that a container needs to its place there. */
const FOLDERS = { guest: GUEST_SCRIPTS, warden: '/run/warden', container: '/run/container' };

type Script = [path: string, content: Buffer];

function pack([path, content]: Script): Buffer {
  const mode = path.includes('/bin/') ? 0o755 : 0o644;
  return Buffer.concat([Buffer.from(`${content.length} ${mode} ${path}\n`), content]);
}

/** The engine's scripts, in the form in which vm-images/container/unpack.py reads them. They are read once. */
export class ContainerScripts {
  readonly #sources: string;
  #packed: Promise<{ scripts: Buffer; hash: string }> | undefined;

  /** `sources` is the `vm-images` folder. */
  constructor(sources: string) {
    this.#sources = sources;
  }

  /** Returns the arguments with which Python runs a file of vm-images/container that is not in the container. */
  async inline(name: string): Promise<string[]> {
    return ['-X', 'utf8', '-ISBc', await readFile(join(this.#sources, 'container', name), 'utf8')];
  }

  async pack(authorities: string): Promise<Buffer> {
    this.#packed ??= this.#read();
    const { scripts, hash } = await this.#packed;
    const all = Buffer.concat([
      scripts,
      pack([`${GUEST_SCRIPTS}/authorities`, Buffer.from(authorities)]),
      pack([`${FOLDERS.container}/version`, Buffer.from(`${sha256(hash + authorities)}\n`)]),
    ]);
    return Buffer.concat([Buffer.from(String(all.length).padStart(8)), all]);
  }

  async #read(): Promise<{ scripts: Buffer; hash: string }> {
    const folders = Object.entries(FOLDERS).map(async ([folder, place]) => {
      const files = await readGuestScripts(join(this.#sources, folder));
      return files.flatMap(([name, content]) =>
        name.includes('__pycache__') ? [] : pack([`${place}/${name}`, content]),
      );
    });
    const scripts = Buffer.concat((await Promise.all(folders)).flat());
    return { scripts, hash: sha256(scripts) };
  }
}
