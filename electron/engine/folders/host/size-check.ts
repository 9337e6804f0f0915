import { LIMITS } from '../../../protocol/limits.ts';
import { decodePath, joinPath } from '../state/paths.ts';
import type { HostFolder } from './folder.ts';
import { folderTooLarge } from './scan.ts';
import type { Override } from './withholding/overrides.ts';
import { WithholdingRules } from './withholding/rules.ts';

/**
 * Throws if a folder has too many paths. This reads only directories, so it takes seconds where a scan takes minutes.
 */
export async function checkFolderSize(host: HostFolder, overrides: readonly Override[]): Promise<void> {
  const rules = await WithholdingRules.load(host, overrides);
  const queue = [''];
  let seen = 0;
  for (const parent of queue) {
    const entries = await host.io
      .readdir(host.toAbsolute(parent), { encoding: 'buffer', withFileTypes: true })
      .catch(() => []);
    seen += entries.length;
    if (seen > LIMITS.pathsPerFolder) throw folderTooLarge(host.root);
    for (const entry of entries) {
      const path = entry.isDirectory() ? joinPath(parent, decodePath(entry.name)) : null;
      if (path && !rules.getReason(path, true)) queue.push(path);
    }
  }
}
