import type { Copy } from '../copy.ts';
import { joinPath } from '../state/paths.ts';
import { FOLDER } from '../state/version.ts';
import { listAsInLedger } from './spelling.ts';
import { WITHHOLD_REASONS, type WithholdingRules, type WithholdReason } from './withholding/rules.ts';

/** Paths that are withheld for these reasons are recreated when they are needed. */
const REPLACEABLE: readonly (WithholdReason | null)[] = [WITHHOLD_REASONS.cache, WITHHOLD_REASONS.temporary];

/**
 * Records which folders that the task has moved or deleted must stay, because they hold withheld files of the user's.
 */
export async function recordStayingFolders(copy: Copy, rules: WithholdingRules): Promise<void> {
  const { host, ledger } = copy;
  const staying = new Map<string, string>();
  for (const { path } of ledger.changed().filter((state) => state.host === FOLDER && state.copy !== FOLDER)) {
    const known = new Set(ledger.children(path).flatMap((child) => (child.host === null ? [] : child.path)));
    const unseen = (await listAsInLedger(copy, path).catch(() => [])).filter(
      (name) => !known.has(joinPath(path, name)),
    );
    for (const name of unseen.sort()) {
      const stats = await host.stat(joinPath(path, name)).catch(() => null);
      const why = stats && rules.getReason(joinPath(path, name), stats.isDirectory());
      if (why && !REPLACEABLE.includes(why) && !staying.has(path)) staying.set(path, name);
    }
  }
  copy.updateFacts({ staying: staying.size > 0 ? Object.fromEntries(staying) : undefined });
}
