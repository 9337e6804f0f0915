import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { build, Platform } from 'electron-builder';
import { getCacheFolder } from '../../electron/client/app-folders.ts';
import { createImageStore } from '../../electron/engine/sandbox/image/bundled.ts';
import type { Image } from '../../electron/engine/sandbox/image/recipe.ts';
import { Failure, getErrorMessage } from '../../electron/protocol/failure.ts';
import manifest from '../../package.json' with { type: 'json' };
import { bundle } from '../steps/bundle.ts';
import { log, ROOT } from '../steps/run.ts';
import { prepareVm } from '../steps/vm.ts';
import { createBuilderConfig } from './config.ts';
import { collectAllNotices, stageShell } from './contents.ts';
import { buildDeb } from './deb.ts';
import { type BuildRecord, findReleaseBlockers, NOT_FOR_RELEASE, RECORD_SUFFIX } from './release-blockers.ts';
import { hashFile } from './seal.ts';
import { fetchVfkit } from './vfkit.ts';

export const RELEASE_FOLDER = join(ROOT, 'release');

/** This maps each system's installer targets to their file extensions. The target "dir" is only the unpacked app. */
const INSTALLERS: Partial<Record<NodeJS.Platform, Record<string, string>>> = {
  linux: { deb: 'deb', AppImage: 'AppImage' },
  darwin: { dmg: 'dmg' },
  win32: { nsis: 'exe' },
};

function chooseTargets(asked: readonly string[], otherElectron: string | null): string[] {
  const known = Object.keys(INSTALLERS[process.platform] ?? {});
  const unknown = asked.find((target) => target !== 'dir' && !known.includes(target));
  if (unknown)
    throw new Failure('usage', `"${unknown}" cannot be built on this system. Choose from: dir, ${known.join(', ')}.`);
  if (asked.length > 0) return [...new Set(asked)];
  // Where Electron cannot be downloaded, AppImage's tools cannot be either.
  return known.filter((target) => !(otherElectron && target === 'AppImage'));
}

/** Uses an image from the cache if there is one, so that a machine that cannot run a VM can still build a package. */
async function findOrBuildImage(): Promise<Image> {
  const images = createImageStore(join(ROOT, 'vm-images'), getCacheFolder());
  if (typeof (await images.current()) === 'string') await prepareVm();
  return images.ensure(log);
}

/** Builds this system's packages into release/, and returns the installers' paths by target. */
export async function buildPackages(asked: readonly string[], forRelease: boolean): Promise<Record<string, string>> {
  const override = process.env.ELECTRON_OVERRIDE_DIST_PATH;
  const otherElectron = override ? resolve(override) : null;
  const targets = chooseTargets(asked, otherElectron);
  const image = await findOrBuildImage();
  const unfit = findReleaseBlockers({ otherElectron, sources: image.sources });
  if (forRelease && unfit.length > 0) throw new Failure('usage', ['No release was built.', ...unfit].join('\n  '));

  await bundle();
  const vfkit = process.platform === 'darwin' ? await fetchVfkit() : null;
  const contents = { image, cache: getCacheFolder(), unfit, vfkit };
  const system = Platform.current();
  const parts = [manifest.productName, manifest.version, system.buildConfigurationKey, process.arch];
  const stem = [...parts, ...(unfit.length > 0 ? [NOT_FOR_RELEASE] : [])].join('-');

  // Every user must be able to read the installed files.
  process.umask(0o022);
  await rm(RELEASE_FOLDER, { recursive: true, force: true });
  await mkdir(RELEASE_FOLDER);
  const shell = await mkdtemp(join(tmpdir(), 'guesthouse-shell-'));
  try {
    await stageShell(shell);
    await build({
      projectDir: shell,
      targets: system.createTarget([...new Set(targets.map((target) => (target === 'deb' ? 'dir' : target)))]),
      config: createBuilderConfig({ contents, otherElectron, output: RELEASE_FOLDER, stem }),
      publish: 'never',
    });
  } catch (error) {
    if (error instanceof Failure) throw error;
    throw new Failure(
      'usage',
      `electron-builder failed. It downloads Electron and its own tools. ${getErrorMessage(error)}`,
    );
  } finally {
    await rm(shell, { recursive: true, force: true });
    for (const name of ['builder-debug.yml', 'builder-effective-config.yaml'])
      await rm(join(RELEASE_FOLDER, name), { force: true });
  }
  if (targets.includes('deb')) {
    const unpacked = join(RELEASE_FOLDER, process.arch === 'x64' ? 'linux-unpacked' : `linux-${process.arch}-unpacked`);
    await buildDeb(unpacked, join(RELEASE_FOLDER, `${stem}.deb`), unfit);
  }

  const installers = Object.entries(INSTALLERS[process.platform] ?? {})
    .filter(([target]) => targets.includes(target))
    .map(([target, extension]) => [target, `${stem}.${extension}`] as const);
  const notices = `${stem}-notices.txt`;
  await writeFile(join(RELEASE_FOLDER, notices), await collectAllNotices(contents));
  const record: BuildRecord = { format: 1, version: manifest.version, image: image.digest, unfit, files: {} };
  for (const name of [...installers.map(([, name]) => name), notices])
    record.files[name] = await hashFile(join(RELEASE_FOLDER, name));
  await writeFile(join(RELEASE_FOLDER, stem + RECORD_SUFFIX), `${JSON.stringify(record, null, 2)}\n`);
  if (unfit.length > 0) log([`This package is marked ${NOT_FOR_RELEASE}.`, ...unfit].join('\n  '));
  return Object.fromEntries(installers.map(([target, name]) => [target, join(RELEASE_FOLDER, name)]));
}
