import { hostSettings } from '../../network/sources.ts';
import type { Backend, Sandbox } from '../../sandbox/sandbox.ts';

/** Starts a machine that is no task's, for a moment's work of our own. Nothing serves its proxy port, so it has no way out. */
export function startScratchSandbox(backend: Backend, directory: string, signal: AbortSignal): Promise<Sandbox> {
  return backend.start({ network: hostSettings(), directory, signal, onProgress: () => {}, onNotice: () => {} });
}
