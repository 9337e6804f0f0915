import type { Copy } from '../copy.ts';
import { joinPath } from '../names.ts';
import { FOLDER } from '../version.ts';
import { WHY, type Why, type Withholding } from './withhold.ts';

/** Paths that are withheld for these reasons are recreated when they are needed. */
const REPLACEABLE: readonly (Why | null)[] = [WHY.cache, WHY.temporary];

/**
 * Records which folders that the task has moved or deleted must stay, because they hold withheld files of the user's.
 */
export async function noteStaying(copy: Copy, rules: Withholding): Promise<void> {
  const { host, ledger } = copy;
  const staying = new Map<string, string>();
  for (const { path } of ledger.changed().filter((state) => state.host === FOLDER && state.copy !== FOLDER)) {
    const known = new Set(ledger.children(path).flatMap((child) => (child.host === null ? [] : child.path)));
    const unseen = (await host.list(path).catch(() => [])).filter((name) => !known.has(joinPath(path, name)));
    for (const name of unseen.sort()) {
      const stats = await host.stat(joinPath(path, name)).catch(() => null);
      const why = stats && rules.why(joinPath(path, name), stats.isDirectory());
      if (why && !REPLACEABLE.includes(why) && !staying.has(path)) staying.set(path, name);
    }
  }
  copy.remember({ staying: staying.size > 0 ? Object.fromEntries(staying) : undefined });
}
