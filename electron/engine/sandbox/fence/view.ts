import { existsSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Quota } from '../local/backend.ts';

/** What a fence needs to know of the host. It is asked anew for each start. */
export interface Host {
  /** The `vm-images` folder. */
  sources: string;
  /** The folders that the user lets every fence read. */
  toolchains(): string[];
  /** Folders that stay out of sight wherever they lie: the home, the data folder, the cache, connected folders. */
  hidden(): string[];
  /** In place of the usual one. It holds on Linux. */
  quota?: Quota;
}

/** A folder that a command can read, or one within such a folder that it cannot. */
export interface Layer {
  path: string;
  shown: boolean;
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}

export function realPathOf(path: string): string | null {
  try {
    return realpathSync(path);
  } catch {
    return null;
  }
}

/** The innermost layer decides, and without one nothing is shown. */
export function isShownBy(layers: readonly Layer[], path: string): boolean {
  return layers.findLast((layer) => isWithin(path, layer.path))?.shown ?? false;
}

/** Outermost first, and only those that change anything. The system's folders cannot be hidden whole; any other can. */
export function layersOf(system: readonly string[], toolchains: readonly string[], hidden: readonly string[]): Layer[] {
  const closed = hidden.filter((path) => !system.includes(path));
  const wanted = [
    ...[...system, ...toolchains].filter((path) => !closed.includes(path)).map((path) => ({ path, shown: true })),
    ...closed.map((path) => ({ path, shown: false })),
  ];
  const layers: Layer[] = [];
  for (const layer of wanted.sort((a, b) => a.path.length - b.path.length))
    if (isShownBy(layers, layer.path) !== layer.shown) layers.push(layer);
  return layers;
}

/** A toolchain that has gone, or has become a link to somewhere else, is left out. */
export function toolchainsOf(host: Host): { present: string[]; missing: string[] } {
  const all = host.toolchains();
  const present = all.filter((path) => realPathOf(path) === path);
  return { present, missing: all.filter((path) => !present.includes(path)) };
}

export function missingNotice(path: string): string {
  return `The toolchain folder ${path} is gone or has become a link, so the fence does without it.`;
}

export function programFolders(toolchains: readonly string[]): string[] {
  const candidates = toolchains.flatMap((path) =>
    basename(path) === 'bin' ? path : [join(path, 'shims'), join(path, 'bin')],
  );
  return candidates.filter((path) => existsSync(path) && !path.includes(':'));
}

/** Version managers look for their folder in the home, which in a fence is another. */
const MANAGERS: Record<string, string> = { '.rustup': 'RUSTUP_HOME', '.pyenv': 'PYENV_ROOT', '.rbenv': 'RBENV_ROOT' };

/** All that a fenced command knows of its surroundings. */
export function fencedVariables(
  home: string,
  toolchains: readonly string[],
  system: readonly string[],
): Record<string, string> {
  const managers = toolchains.filter((path) => Object.hasOwn(MANAGERS, basename(path)));
  return {
    ...Object.fromEntries(managers.map((path) => [MANAGERS[basename(path)], path])),
    HOME: home,
    PATH: [`${home}/.local/bin`, ...programFolders(toolchains), ...system].join(':'),
    SHELL: '/bin/bash',
  };
}
