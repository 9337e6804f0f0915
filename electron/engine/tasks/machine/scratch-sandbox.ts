import { getHostPackageSettings } from '../../network/settings/package-sources.ts';
import type { Backend, Sandbox } from '../../sandbox/sandbox.ts';

/** Starts a sandbox that belongs to no task, for the engine's own use. No proxy serves it, so it has no network. */
export function startScratchSandbox(
  backend: Backend,
  directory: string,
  signal: AbortSignal,
  drives: readonly string[] = [],
): Promise<Sandbox> {
  return backend.start({
    network: getHostPackageSettings(),
    directory,
    drives: Promise.resolve(drives),
    signal,
    onProgress: () => {},
    onNotice: () => {},
  });
}
