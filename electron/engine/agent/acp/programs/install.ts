import { mkdtemp, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { Failure, getErrorMessage } from '../../../../protocol/failure.ts';
import { formatBytes } from '../../../../protocol/format.ts';
import { makePrivateDirectory } from '../../../base/files.ts';
import { removeWithRetry, renameWithRetry } from '../../../base/held-files.ts';
import type { HostAccount } from '../../../network/settings/mirrors/host-account.ts';
import { readNpmSettings } from '../../../network/settings/npm-settings.ts';
import { isDiskFull } from '../../../store/disk-space.ts';
import { isWholeImage, type Tarball, writeImage } from './image.ts';
import { type AgentPins, countDownloadBytes } from './pins.ts';
import { RegistryClient } from './registry-client.ts';

const PARALLEL_DOWNLOADS = 6;
const PROGRESS_INTERVAL_MS = 250;
/** Engines of several data folders can share the cache, so a work folder's name has its engine's process id. */
const WORK_FOLDER = /^work-(\d+)-/;

export interface InstallRequest {
  label: string;
  pins: AgentPins;
  /** The image gets this path only once it is complete and on the disk. */
  image: string;
  account: HostAccount;
  /** The registry for a user who has set none. */
  defaultRegistry: string | undefined;
  signal: AbortSignal;
  onProgress(step: string): void;
}

function hasEnded(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
}

/** Deletes what engines that crashed during an install have left in the folder of the images. */
export async function deleteAbandonedWork(directory: string): Promise<void> {
  for (const name of await readdir(directory).catch(() => [])) {
    const [, pid] = WORK_FOLDER.exec(name) ?? [];
    if (pid && hasEnded(Number(pid)))
      await removeWithRetry(join(directory, name), { recursive: true, force: true }).catch(() => {});
  }
}

async function downloadAll(request: InstallRequest, work: string): Promise<Tarball[]> {
  const { label, pins, onProgress } = request;
  const failed = new AbortController();
  const signal = AbortSignal.any([request.signal, failed.signal]);
  const tarballs = pins.packages.map((pin, index) => ({ ...pin, path: join(work, `${index}.tgz`), received: 0 }));
  const total = formatBytes(countDownloadBytes(pins));
  const report = (): void => {
    const received = tarballs.reduce((sum, each) => sum + each.received, 0);
    onProgress(`Downloading ${label}: ${formatBytes(received)} of ${total}`);
  };
  report();
  using _reporting = setInterval(report, PROGRESS_INTERVAL_MS);
  using registry = new RegistryClient(await readNpmSettings(request.account), request.defaultRegistry, signal);
  // The first failure ends the other downloads, and all have closed their files before it is thrown.
  await pLimit(PARALLEL_DOWNLOADS).map(tarballs, async (tarball) => {
    if (signal.aborted) return;
    await registry
      .download(tarball, tarball.path, (bytes) => {
        tarball.received = bytes;
      })
      .catch((error: unknown) => failed.abort(error));
  });
  signal.throwIfAborted();
  return tarballs;
}

async function buildImage(request: InstallRequest): Promise<void> {
  const { label, pins, image, signal } = request;
  const directory = dirname(image);
  await makePrivateDirectory(directory);
  await deleteAbandonedWork(directory);
  const work = await mkdtemp(join(directory, `work-${process.pid}-`));
  try {
    const tarballs = await downloadAll(request, work);
    request.onProgress(`Unpacking ${label}`);
    await writeImage(join(work, 'image'), tarballs, pins.links, signal);
    // Another engine may have finished first, and Windows cannot replace a file that a machine has open.
    if (!isWholeImage(image)) await renameWithRetry(join(work, 'image'), image);
  } finally {
    await removeWithRetry(work, { recursive: true, force: true }).catch(console.error);
  }
}

/** Downloads and verifies an agent's packages, and writes its image. None of their code runs. */
export async function installAgent(request: InstallRequest): Promise<void> {
  try {
    await buildImage(request);
  } catch (error) {
    request.signal.throwIfAborted();
    const outcome = `${request.label} could not be installed`;
    throw isDiskFull(error)
      ? new Failure(
          'disk_full',
          `${outcome}, because the disk of Guesthouse's cache is full. Make room, then try again.`,
        )
      : new Failure('download_failed', `${outcome}. ${getErrorMessage(error)}`);
  }
}
