import { joinFirstFew } from '../base/names.ts';
import type { Copy, CopyFacts } from './copy.ts';
import { WITHHOLD_REASONS } from './host/withholding/rules.ts';

const MAX_NAMED = 5;

/**
 * Lists what to tell the user after a scan: new problems with the rules, and new secrets that were found by their
 * contents.
 */
export function listScanNotices(before: CopyFacts, { facts, folder }: Copy): string[] {
  const warnings = (facts.warnings ?? []).filter((warning) => !before.warnings?.includes(warning));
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
