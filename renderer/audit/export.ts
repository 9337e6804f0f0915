import type { Params } from '../../electron/protocol/methods.ts';
import { call } from '../engine/connection.ts';
import { download } from '../ui/download.ts';

export type AuditFilter = Pick<Params<'audit/list'>, 'task' | 'event' | 'text'>;

/** Saves every entry that passes the filter, oldest first, as JSON Lines. */
export async function exportEntries(filter: AuditFilter): Promise<void> {
  const lines: string[] = [];
  let after: number | undefined;
  for (let more = true; more; ) {
    const page = await call('audit/list', { ...filter, after, limit: 500 });
    lines.push(...page.entries.map((entry) => `${JSON.stringify(entry)}\n`));
    after = page.entries.at(-1)?.seq;
    more = page.more;
  }
  download('guesthouse-audit.jsonl', new Blob(lines, { type: 'application/jsonl' }));
}
