import { findHostPrograms, type HostPrograms } from '../local/programs.ts';
import { describeHiddenCredentials, findCredentialFiles } from './credentials.ts';
import {
  buildVisibilityLayers,
  type FenceHost,
  isPathVisible,
  listProgramFolders,
  tryRealPath,
  type VisibilityLayer,
} from './visibility.ts';

/** What a fence shows of this computer, whichever mechanism enforces it. */
export interface FenceView {
  toolchains: string[];
  layers: VisibilityLayer[];
  findPrograms(systemPath: readonly string[]): Promise<HostPrograms>;
  /** Returns the credentials that must be masked in the toolchains. The user is told of them and of missing toolchains. */
  checkToolchains(onNotice: (text: string) => void): Promise<string[]>;
}

export function buildFenceView(
  host: FenceHost,
  system: readonly string[],
  privateFolders: readonly string[],
): FenceView {
  // A toolchain counts as missing if it is gone, or has become a link to somewhere else.
  const { toolchains = [], missing = [] } = Object.groupBy(host.toolchains(), (path) =>
    tryRealPath(path) === path ? 'toolchains' : 'missing',
  );
  const hidden = [...privateFolders, ...host.hidden()].flatMap((path) => tryRealPath(path) ?? []);
  const layers = buildVisibilityLayers(system, toolchains, hidden);
  const isVisible = (path: string): boolean => isPathVisible(layers, path);
  return {
    toolchains,
    layers,
    findPrograms: (systemPath) => findHostPrograms([...systemPath, ...listProgramFolders(toolchains)], isVisible),
    async checkToolchains(onNotice) {
      for (const path of missing)
        onNotice(`The toolchain folder ${path} is gone or has become a link, so the fence does without it.`);
      const credentials = (await findCredentialFiles(toolchains)).filter(isVisible);
      if (credentials.length > 0) onNotice(describeHiddenCredentials(credentials));
      return credentials;
    },
  };
}
