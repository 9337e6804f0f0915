import pLimit from 'p-limit';
import type { SurveyResult } from '../../../protocol/changes.ts';
import { Failure } from '../../../protocol/failure.ts';
import { LIMITS } from '../../../protocol/limits.ts';
import { inBatches } from '../../base/collections.ts';
import type { Database } from '../../store/database.ts';
import { type Checkout, findCheckouts, toFolderPath } from '../git/host/checkout.ts';
import { ScratchObjects } from '../git/host/scratch.ts';
import { findHiddenObjects, type HistorySearch } from '../git/mirror/hidden.ts';
import { readHistory, readRefs } from '../git/mirror/history.ts';
import { SecretCache } from '../secrets/cache.ts';
import { SecretFileSearch } from '../secrets/files.ts';
import { withEvidence } from '../secrets/finding.ts';
import { isFileTooLarge, SIZE_REASONS } from '../space/size-guard.ts';
import { joinPath } from '../state/paths.ts';
import { withFastWalk } from './fast-walk.ts';
import { describePathError, type HostFolder } from './folder.ts';
import { folderTooLarge, MAX_LISTED_PATHS, SCAN_BATCH_SIZE } from './scan.ts';
import { MovedExclusions } from './withholding/moved-exclusions.ts';
import { listOverrides } from './withholding/overrides.ts';
import { isSecretReason, WITHHOLD_REASONS, WithholdingRules } from './withholding/rules.ts';

/** A withheld folder can be enormous, so its size is estimated from at most this many entries. */
const MAX_SAMPLED_ENTRIES = 1000;

async function sampleSize(host: HostFolder, directory: string): Promise<{ bytes: number; partial: boolean }> {
  const queue = [directory];
  let bytes = 0;
  let budget = MAX_SAMPLED_ENTRIES;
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

/** Lists the secrets in a repository's history, once per file, leaving out files that are withheld anyway. */
async function surveyHistory(
  search: Pick<HistorySearch, 'host' | 'rules' | 'scanner' | 'signal'>,
  checkout: Checkout,
): Promise<SurveyResult['history']> {
  const { rules, signal } = search;
  await using scratch = new ScratchObjects(checkout);
  const history = await readHistory(scratch, await readRefs(checkout), [], signal);
  const { findings, versions } = await findHiddenObjects({ ...search, history, range: history.tips });
  const others = findings.filter(({ path, standIn }) => standIn || !rules.findings.has(toFolderPath(checkout, path)));
  const byPlace = Map.groupBy(others, ({ id, path, standIn }) => (standIn ? id : path));
  const listed = [...byPlace.values()].flatMap((same) => same.slice(0, 1)).slice(0, MAX_LISTED_PATHS);
  const short = (commit: string): string => history.originOf(commit).slice(0, 7);
  // Versions run from newest to oldest, so the map keeps the oldest commit that introduced each version.
  const commits = new Map(versions.map(({ id, commit }) => [id, short(commit)]));
  return listed.map(({ id, path, standIn, ...finding }) => {
    // A line number in a commit message would count from the commit's header, which the user never sees.
    const line = standIn ? null : finding.line;
    const reason = withEvidence(WITHHOLD_REASONS.secret, { ...finding, line });
    if (standIn) return { path: null, commit: short(id), reason, line };
    return { path: toFolderPath(checkout, path), commit: commits.get(id) ?? null, reason, line };
  });
}

/** Reports what would go into a copy of the folder and what would be withheld, without making a copy. */
export async function surveyFolder(db: Database, folder: HostFolder, signal: AbortSignal): Promise<SurveyResult> {
  const rules = await WithholdingRules.load(folder, listOverrides(db, folder.root));
  const scanner = SecretCache.forDatabase(db);
  const moved = new MovedExclusions(db, folder, rules);
  const host = await withFastWalk(folder);
  const files = new SecretFileSearch(host, rules, scanner, await host.hasReliableTimes());
  const limit = pLimit(8);
  const withheld: SurveyResult['withheld'] = [];
  const totals = { files: 0, bytes: 0 };
  const unavailable = (path: string, folder: boolean, reason: string, bytes = 0): void =>
    void withheld.push({ path, folder, reason, line: null, secret: false, bytes, partial: folder, overridable: false });

  const ownRepositories = new Set(['', ...rules.submodules].map((path) => joinPath(path, '.git')));
  let seen = 0;
  const queue = [''];
  for (const parent of queue) {
    signal.throwIfAborted();
    const names = (await host.list(parent).catch((error) => unavailable(parent, true, describePathError(error)))) ?? [];
    seen += names.length;
    if (seen > LIMITS.pathsPerFolder) throw folderTooLarge(host.root);
    await files.enterDirectory(parent, names);
    const surveyEntry = async (name: string): Promise<void> => {
      const path = joinPath(parent, name);
      const stats = await host.stat(path).catch((error) => unavailable(path, false, describePathError(error)));
      if (!stats) return;
      const folder = stats.isDirectory();
      moved.track(path, stats);
      let reason = await rules.getReasonForEntry(path, stats);
      if (!reason && isFileTooLarge(rules, path, stats) && !host.isCloudPlaceholder(stats)) {
        const facts = { line: null, secret: false, bytes: stats.size, partial: false, overridable: true };
        return void withheld.push({ path, folder, reason: SIZE_REASONS.tooLarge, ...facts });
      }
      if (!reason && stats.isFile() && !rules.isIncluded(path) && !host.isCloudPlaceholder(stats)) {
        try {
          const finding = await files.searchFile(path, stats);
          if (finding) rules.findings.set(path, finding);
          reason = finding && WITHHOLD_REASONS.secret;
        } catch (error) {
          return unavailable(path, false, describePathError(error), stats.size);
        }
      }
      // The repository's own .git is not listed, since nobody expects it to be copied and the copy gets its own
      // repository.
      if (reason === WITHHOLD_REASONS.temporary || ownRepositories.has(path)) return;
      if (reason) {
        const finding = rules.findings.get(path);
        withheld.push({
          path,
          folder,
          reason: withEvidence(reason, finding),
          line: finding?.line ?? null,
          secret: isSecretReason(reason),
          bytes: folder ? 0 : stats.size,
          partial: false,
          overridable: reason !== WITHHOLD_REASONS.git,
        });
      } else if (folder) {
        queue.push(path);
      } else if (host.isCloudPlaceholder(stats)) {
        unavailable(path, false, 'In the cloud and not downloaded', stats.size);
      } else {
        totals.files++;
        totals.bytes += stats.size;
      }
    };
    for (const batch of inBatches(names, SCAN_BATCH_SIZE)) {
      await limit.map(batch, surveyEntry);
      signal.throwIfAborted();
    }
  }

  const { warnings } = rules;
  const history: SurveyResult['history'] = [];
  for (const checkout of await findCheckouts(host.root, rules)) {
    try {
      history.push(...(await surveyHistory({ host: folder, rules, scanner, signal }, checkout)));
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof Failure)) throw error;
      warnings.push(`Git's history cannot be searched for secrets, so the copy gets none. ${error.message}`);
    }
  }
  scanner.save();

  const rank = (entry: SurveyResult['withheld'][number]): number => (entry.secret ? 0 : 1);
  const listed = withheld.sort((a, b) => rank(a) - rank(b) || (a.path < b.path ? -1 : 1)).slice(0, MAX_LISTED_PATHS);
  await limit.map(listed, async (entry) => {
    if (entry.folder && !entry.partial) Object.assign(entry, await sampleSize(host, entry.path));
  });
  return {
    path: host.root,
    ...totals,
    withheld: listed,
    more: withheld.length - listed.length,
    history,
    warnings,
    overrides: listOverrides(db, host.root).flatMap(({ path, choice, folder }) =>
      folder === undefined ? { path, choice } : [],
    ),
  };
}
