import type { Params } from '../../electron/protocol/methods.ts';
import { call } from '../engine/connection.ts';

export type Filter = Pick<Params<'audit/list'>, 'task' | 'event' | 'text'>;

/** Long enough for the user to answer the system's question of where to save. */
const KEEP_DOWNLOAD_MS = 10 * 60 * 1000;

/** Saves every entry that passes the filter, oldest first, as JSON Lines. */
export async function exportEntries(filter: Filter): Promise<void> {
  const lines: string[] = [];
  let after: number | undefined;
  for (let more = true; more; ) {
    const page = await call('audit/list', { ...filter, after, limit: 500 });
    lines.push(...page.entries.map((entry) => `${JSON.stringify(entry)}\n`));
    after = page.entries.at(-1)?.seq;
    more = page.more;
  }
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob(lines, { type: 'application/jsonl' }));
  link.download = 'guesthouse-audit.jsonl';
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_DOWNLOAD_MS);
}
