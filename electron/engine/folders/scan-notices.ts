import { joinFirstFew } from '../base/names.ts';
import type { Copy, CopyFacts } from './copy.ts';
import { WITHHOLD_REASONS } from './host/withholding/rules.ts';
import { listPathsLeftOutForSize } from './space/size-guard.ts';

const MAX_NAMED = 5;

function listSizeNotices(before: CopyFacts, { facts, folder }: Copy): string[] {
  const known = new Set(listPathsLeftOutForSize(before).map(({ path }) => path));
  const added = listPathsLeftOutForSize(facts).filter(({ path }) => !known.has(path));
  return [...Map.groupBy(added, ({ reason }) => reason)].map(([reason, held]) => {
    const names = joinFirstFew(
      held.map(({ path }) => `"${path}"`),
      MAX_NAMED,
    );
    return `Not copied from ${folder.name}: ${names}. ${reason} The sandbox has an older version, or none. The rest of the folder is copied as usual.`;
  });
}

/**
 * Lists what to tell the user after a scan: new problems with the rules, files that were left out for their size, and
 * new secrets that were found by their contents.
 */
export function listScanNotices(before: CopyFacts, copy: Copy): string[] {
  const { facts, folder } = copy;
  const warnings = (facts.warnings ?? []).filter((warning) => !before.warnings?.includes(warning));
  warnings.push(...listSizeNotices(before, copy));
  const known = new Set(before.secrets?.map(({ path }) => path));
  const found = (facts.secrets ?? []).filter(
    ({ path, reason }) => reason !== WITHHOLD_REASONS.secret && !known.has(path),
  );
  if (found.length === 0) return warnings;
  const named = found.map(({ path, reason }) => `${path} (${reason.replace(`${WITHHOLD_REASONS.secret}: `, '')})`);

  return [
    ...warnings,
    `Likely secrets in ${folder.name} were kept out of the sandbox: ${joinFirstFew(named, MAX_NAMED)}. ` +
      'You can let a file in under Folders, or with "guesthouse survey --include".',
  ];
}
