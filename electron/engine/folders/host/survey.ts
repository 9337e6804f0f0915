import pLimit from 'p-limit';
import type { Survey } from '../../../protocol/changes.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { joinPath } from '../names.ts';
import { type HostFolder, reasonFor } from './folder.ts';
import { BATCH, MOST_LISTED, tooLarge } from './scan.ts';
import { type Overrides, WHY, Withholding } from './withhold.ts';

/** A withheld folder can be enormous, so only this many of its entries are looked at for its size. */
const SAMPLE = 1000;

async function sampleSize(host: HostFolder, directory: string): Promise<{ bytes: number; partial: boolean }> {
  const queue = [directory];
  let bytes = 0;
  let budget = SAMPLE;
  for (const parent of queue) {
    for (const name of await host.list(parent).catch(() => [])) {
      if (budget-- === 0) return { bytes, partial: true };
      const stats = await host.stat(joinPath(parent, name)).catch(() => null);
      if (stats?.isDirectory()) queue.push(joinPath(parent, name));
      else bytes += stats?.size ?? 0;
    }
  }
  return { bytes, partial: false };
}

/** What would go into a copy and what would not. Only ignore files and .npmrc are read. */
export async function survey(host: HostFolder, overrides: Overrides, signal: AbortSignal): Promise<Survey> {
  const rules = await Withholding.load(host, overrides);
  const limit = pLimit(8);
  const withheld: Survey['withheld'] = [];
  const totals = { files: 0, bytes: 0 };
  const unavailable = (path: string, folder: boolean, reason: string, bytes = 0): void =>
    void withheld.push({ path, folder, reason, bytes, partial: folder, overridable: false });

  let seen = 0;
  const queue = [''];
  for (const parent of queue) {
    signal.throwIfAborted();
    const names = (await host.list(parent).catch((error) => unavailable(parent, true, reasonFor(error)))) ?? [];
    seen += names.length;
    if (seen > LIMITS.pathsPerFolder) throw tooLarge(host.root);
    const look = async (name: string): Promise<void> => {
      const path = joinPath(parent, name);
      const stats = await host.stat(path).catch((error) => unavailable(path, false, reasonFor(error)));
      if (!stats) return;
      const folder = stats.isDirectory();
      const reason = rules.why(path, folder);
      // The repository's own .git is no surprise to anyone, and the copy gets a repository of its own.
      if (reason === WHY.temporary || path === '.git') return;
      if (reason) {
        withheld.push({
          path,
          folder,
          reason,
          bytes: folder ? 0 : stats.size,
          partial: false,
          overridable: reason !== WHY.git,
        });
      } else if (folder) {
        queue.push(path);
      } else if (host.isPlaceholder(stats)) {
        unavailable(path, false, 'In the cloud and not downloaded', stats.size);
      } else {
        totals.files++;
        totals.bytes += stats.size;
      }
    };
    for (let start = 0; start < names.length; start += BATCH) {
      await limit.map(names.slice(start, start + BATCH), look);
      signal.throwIfAborted();
    }
  }

  const rank = (entry: Survey['withheld'][number]): number => (entry.reason === WHY.secret ? 0 : 1);
  const listed = withheld.sort((a, b) => rank(a) - rank(b) || (a.path < b.path ? -1 : 1)).slice(0, MOST_LISTED);
  await limit.map(listed, async (entry) => {
    if (entry.folder && !entry.partial) Object.assign(entry, await sampleSize(host, entry.path));
  });
  return {
    path: host.root,
    ...totals,
    withheld: listed,
    more: withheld.length - listed.length,
    overrides: [...overrides].map(([path, choice]) => ({ path, choice })),
  };
}
