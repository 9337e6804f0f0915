import { readdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { VENDOR_AGENT_NAMES, VENDOR_AGENTS, type VendorAgentName } from '../../../../protocol/agents.ts';
import { getErrorMessage } from '../../../../protocol/failure.ts';
import { formatBytes } from '../../../../protocol/format.ts';
import { measureDiskUsage } from '../../../base/disk-usage.ts';
import { sha256 } from '../../../base/hash.ts';
import { removeWithRetry } from '../../../base/held-files.ts';
import type { HostAccount } from '../../../network/settings/mirrors/host-account.ts';
import { GUEST_ARCH } from '../../../sandbox/image/arch.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import type { Database } from '../../../store/database.ts';
import { claimImage, releaseImage } from './claims.ts';
import { isWholeImage } from './image.ts';
import { deleteAbandonedWork, installAgent } from './install.ts';
import { GUEST_AGENTS, isMounted, mountImage } from './mount.ts';
import { type AgentPins, countDownloadBytes, getPins } from './pins.ts';
import { type InstallWaiter, SharedInstall } from './shared-install.ts';

const IMAGE_EXTENSION = '.erofs';

export interface InstallListeners extends InstallWaiter {
  /** Adds a notice to the task's chat. */
  onNotice(text: string): void;
}

export interface ProgramSource {
  getPins(name: VendorAgentName): AgentPins;
  /** The account whose npm settings name the registry. */
  account: HostAccount;
}

const PINNED_SOURCE: ProgramSource = {
  getPins: (name) => getPins(name, GUEST_ARCH),
  account: { home: homedir(), env: process.env, platform: process.platform },
};

/** The VM's image lists where its package managers fetch from by default. The guest has no say in that list. */
function findDefaultRegistry({ packageSources }: Pick<Sandbox, 'packageSources'>): string | undefined {
  return packageSources.find((source) => URL.parse(source)?.hostname.includes('npm'));
}

/** Installs each vendor agent once on this computer, as an image in the cache, and mounts it in sandboxes. */
export class AgentPrograms {
  readonly #db: Pick<Database, 'emit'>;
  readonly #home: string;
  readonly #directory: string;
  readonly #source: ProgramSource;
  readonly #installs = new Map<VendorAgentName, SharedInstall>();

  constructor(db: Pick<Database, 'emit'>, { home, cache }: { home: string; cache: string }, source = PINNED_SOURCE) {
    this.#home = home;
    this.#db = db;
    this.#directory = join(cache, 'agents');
    this.#source = source;
  }

  isInstalled(name: VendorAgentName): boolean {
    return isWholeImage(this.#getImagePath(name));
  }

  /** Returns the images of those of these agents that are installed. */
  listImages(names: readonly string[]): string[] {
    return this.#getImagePaths(names).filter(isWholeImage);
  }

  /** Installs the agent if need be. Returns the folder in the sandbox that holds its `node_modules`. */
  async provide(name: VendorAgentName, sandbox: Sandbox, listeners: InstallListeners): Promise<string> {
    const { signal, onProgress } = listeners;
    const folder = `${GUEST_AGENTS}/${name}`;
    const request = { label: VENDOR_AGENTS[name].label, sandbox, folder, signal, onProgress };
    if (!(await isMounted(request))) await mountImage(request, await this.install(name, sandbox, listeners));
    return folder;
  }

  /** Returns the path of the agent's image, which is made first if there is none. */
  async install(
    name: VendorAgentName,
    sandbox: Pick<Sandbox, 'packageSources'>,
    listeners: InstallListeners,
  ): Promise<string> {
    const image = this.#getImagePath(name);
    if (!isWholeImage(image)) {
      listeners.signal.throwIfAborted();
      const running = this.#installs.get(name);
      await (running?.canBeJoined ? running : this.#begin(name, findDefaultRegistry(sandbox), listeners)).wait(
        listeners,
      );
    }
    await claimImage(image, this.#home);
    return image;
  }

  /** Returns the bytes that all agents take on the disk, in any version. */
  measure(): Promise<number> {
    return measureDiskUsage(this.#directory);
  }

  /**
   * Deletes every image but the pinned ones of these agents, and those that another data folder uses. Returns a warning
   * for each that could not be deleted.
   */
  async prune(agentsInUse: readonly string[]): Promise<string[]> {
    await deleteAbandonedWork(this.#directory);
    const kept = this.#getImagePaths(agentsInUse);
    const unused = (await readdir(this.#directory).catch(() => []))
      .map((name) => join(this.#directory, name))
      .filter((path) => path.endsWith(IMAGE_EXTENSION) && !kept.includes(path));
    const warnings: string[] = [];
    for (const path of unused) {
      try {
        if (!(await releaseImage(path, this.#home))) continue;
        await removeWithRetry(path, { force: true });
        this.#db.emit({ type: 'agents/updated' });
      } catch (error) {
        warnings.push(`An agent that no task uses could not be deleted: ${getErrorMessage(error)}`);
      }
    }
    return warnings;
  }

  #begin(name: VendorAgentName, defaultRegistry: string | undefined, { onNotice }: InstallListeners): SharedInstall {
    const { label, package: packageName, version, licence } = VENDOR_AGENTS[name];
    const [pins, image] = [this.#source.getPins(name), this.#getImagePath(name)];
    const size = formatBytes(countDownloadBytes(pins));
    onNotice(`Installing ${label} once for all tasks: ${packageName} ${version}, a download of ${size}. ${licence}`);
    const install = new SharedInstall(async (forAll) => {
      await installAgent({ ...forAll, label, pins, image, defaultRegistry, account: this.#source.account });
      this.#db.emit({ type: 'agents/updated' });
    });
    this.#installs.set(name, install);
    return install;
  }

  #getImagePaths(names: readonly string[]): string[] {
    return VENDOR_AGENT_NAMES.filter((name) => names.includes(name)).map((name) => this.#getImagePath(name));
  }

  /** The name has a digest of the pins, so an image of other pins is never taken for this one. */
  #getImagePath(name: VendorAgentName): string {
    const digest = sha256(JSON.stringify(this.#source.getPins(name))).slice(0, 16);
    return join(this.#directory, `${name}-${digest}${IMAGE_EXTENSION}`);
  }
}
