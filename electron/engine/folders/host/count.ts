import { LIMITS } from '../../../protocol/limits.ts';
import { fromBytes, joinPath } from '../names.ts';
import type { HostFolder } from './folder.ts';
import type { Override } from './overrides.ts';
import { tooLarge } from './scan.ts';
import { Withholding } from './withhold.ts';

/**
 * Throws if a folder has too many paths. This reads only directories, so it takes seconds where a scan takes minutes.
 */
export async function checkSize(host: HostFolder, overrides: readonly Override[]): Promise<void> {
  const rules = await Withholding.load(host, overrides);
  const queue = [''];
  let seen = 0;
  for (const parent of queue) {
    const entries = await host.io.readdir(host.at(parent), { encoding: 'buffer', withFileTypes: true }).catch(() => []);
    seen += entries.length;
    if (seen > LIMITS.pathsPerFolder) throw tooLarge(host.root);
    for (const entry of entries) {
      const path = entry.isDirectory() ? joinPath(parent, fromBytes(entry.name)) : null;
      if (path && !rules.why(path, true)) queue.push(path);
    }
  }
}
