import { existsSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Quota } from '../local/backend.ts';

/** What a fence needs to know about the host. The functions are called again for each start. */
export interface FenceHost {
  /** The `vm-images` folder. */
  sources: string;
  /** The folders that the user lets every fence read. */
  toolchains(): string[];
  /** The folders to hide wherever they lie, such as the home, the data folder, the cache and connected folders. */
  hidden(): string[];
  /** Replaces the default quota. Only Linux enforces a quota. */
  quota?: Quota;
}

/** A folder that commands can read, or a hidden folder inside a readable one. */
export interface VisibilityLayer {
  path: string;
  shown: boolean;
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}

export function tryRealPath(path: string): string | null {
  try {
    return realpathSync(path);
  } catch {
    return null;
  }
}

/** The innermost layer that contains the path decides. A path outside every layer is hidden. */
export function isPathVisible(layers: readonly VisibilityLayer[], path: string): boolean {
  return layers.findLast((layer) => isWithin(path, layer.path))?.shown ?? false;
}

/**
 * Returns the layers outermost first, leaving out those that change nothing. A hidden path wins over a toolchain at the
 * same path, but cannot hide a whole system folder.
 */
export function buildVisibilityLayers(
  system: readonly string[],
  toolchains: readonly string[],
  hidden: readonly string[],
): VisibilityLayer[] {
  const closed = hidden.filter((path) => !system.includes(path));
  const wanted = [
    ...[...system, ...toolchains].filter((path) => !closed.includes(path)).map((path) => ({ path, shown: true })),
    ...closed.map((path) => ({ path, shown: false })),
  ];
  const layers: VisibilityLayer[] = [];
  for (const layer of wanted.sort((a, b) => a.path.length - b.path.length))
    if (isPathVisible(layers, layer.path) !== layer.shown) layers.push(layer);
  return layers;
}

export function listProgramFolders(toolchains: readonly string[]): string[] {
  const candidates = toolchains.flatMap((path) =>
    basename(path) === 'bin' ? path : [join(path, 'shims'), join(path, 'bin')],
  );
  return candidates.filter((path) => existsSync(path) && !path.includes(':'));
}

/** Version managers look for their folder in the home, and a fence has a different home. */
const VERSION_MANAGER_VARIABLES: Record<string, string> = {
  '.rustup': 'RUSTUP_HOME',
  '.pyenv': 'PYENV_ROOT',
  '.rbenv': 'RBENV_ROOT',
};

/** These variables replace the user's environment, none of which a fenced command inherits. */
export function buildFenceVariables(
  home: string,
  toolchains: readonly string[],
  system: readonly string[],
): Record<string, string> {
  const managers = toolchains.filter((path) => Object.hasOwn(VERSION_MANAGER_VARIABLES, basename(path)));
  return {
    ...Object.fromEntries(managers.map((path) => [VERSION_MANAGER_VARIABLES[basename(path)], path])),
    HOME: home,
    PATH: [`${home}/.local/bin`, ...listProgramFolders(toolchains), ...system].join(':'),
    SHELL: '/bin/bash',
  };
}
