import { rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { signAsync } from '@electron/osx-sign';
import type { Configuration } from 'electron-builder';
import { APP_ID } from '../../electron/shell/app-id.ts';
import manifest from '../../package.json' with { type: 'json' };
import { ROOT } from '../steps/run.ts';
import { type PackageContents, stageEngine } from './contents.ts';

export const LINUX_PROGRAM = 'guesthouse-app';
export const ICON = join(ROOT, 'renderer', 'public', 'icon.png');

export interface BuilderOptions {
  contents: PackageContents;
  otherElectron: string | null;
  output: string;
  /** This is the installers' file name without its extension. */
  stem: string;
}

/** Only vfkit may run virtual machines, and it may do nothing else. */
export function findEntitlements(file: string): string {
  const name = basename(file);
  return join(import.meta.dirname, `${name === 'vfkit' || name === 'node' ? name : 'app'}.entitlements`);
}

export function createBuilderConfig({ contents, otherElectron, output, stem }: BuilderOptions): Configuration {
  const certified = Boolean(process.env.CSC_LINK || process.env.CSC_NAME);
  return {
    appId: APP_ID,
    directories: { output },
    artifactName: `${stem}.\${ext}`,
    icon: ICON,
    publish: null,
    electronVersion: manifest.devDependencies.electron,
    electronDist: otherElectron,
    // Everything is bundled, so there are no modules to collect or rebuild.
    beforeBuild: async () => false,
    // This hook runs before the fuses are set and the app is signed.
    afterPack: async ({ appOutDir, packager }) => {
      const resources = packager.getResourcesDir(appOutDir);
      // A substitute Electron comes with an app of its own, which must not be packaged.
      for (const name of ['app', 'default_app.asar']) await rm(join(resources, name), { recursive: true, force: true });
      await stageEngine(join(resources, 'guesthouse'), contents);
    },
    // Cookies stay unencrypted: the app keeps none, and a key for them would make the keychain ask at each start.
    electronFuses: {
      runAsNode: false,
      enableNodeOptionsEnvironmentVariable: false,
      enableNodeCliInspectArguments: false,
      onlyLoadAppFromAsar: true,
      // electron-builder records the archive's hash only for macOS and Windows.
      enableEmbeddedAsarIntegrityValidation: process.platform !== 'linux',
      // A substitute Electron may be older than this fuse.
      ...(otherElectron ? {} : { grantFileProtocolExtraPrivileges: false }),
    },
    linux: { executableName: LINUX_PROGRAM, category: 'Development' },
    // The older tools always switch Chromium's sandbox off, and need a FUSE library that few systems still have.
    toolsets: { appimage: '1.0.3' },
    mac: {
      category: 'public.app-category.developer-tools',
      minimumSystemVersion: '13.0',
      // From macOS 15 on, the system asks the user before an app may reach the local network, and shows this reason.
      extendInfo: {
        NSLocalNetworkUsageDescription:
          'Guesthouse connects to your local network to reach a model server, a package mirror or a host that you approve.',
      },
      // Without a certificate the signature is ad hoc, and the hardened runtime would refuse the app's own libraries.
      ...(certified ? {} : { identity: '-' }),
      hardenedRuntime: certified,
      // The guest's files are data, however much they look like programs.
      signIgnore: '/vm-images/',
      sign: (options) =>
        signAsync({
          ...options,
          optionsForFile: (file) => ({ ...options.optionsForFile?.(file), entitlements: findEntitlements(file) }),
        }),
    },
    dmg: { writeUpdateInfo: false },
    // The installer is per user, so that it needs no administrator. Tasks and undo data outlive an uninstall.
    nsis: { oneClick: true, perMachine: false, deleteAppDataOnUninstall: false, differentialPackage: false },
  };
}
