import type { Database } from '../../store/database.ts';
import { estimateTokens } from '../llm/tokens.ts';
import { describeInstructionChange } from '../prompt/instruction-changes.ts';
import type { StoredMessage } from './chat.ts';
import type { Step } from './transcript.ts';
import { hasWithdrawnText } from './withdrawn-text.ts';

/** Beyond this many tokens, the notes would cost more than the cache saves. */
const MAX_NOTE_TOKENS = 16_000;

/**
 * The choices that decide how a stored conversation becomes a request. They are stored too, so that each request begins
 * with the whole of the previous one, even in another turn or engine. A provider's cache and a model's signed reasoning
 * hold only for as long as that is so.
 *
 * Messages are named by position, which a fork keeps.
 */
export interface RequestLayout {
  /** A digest of what cannot change without changing the start of the request. Another basis gets a new layout. */
  basis: string;
  /** The system prompt that is sent. */
  instructions: string;
  /** The system prompt as the notes have amended it, or null if there are no notes. */
  amended: string | null;
  notes: { after: number; text: string }[];
  /** The most tokens for the results of one step. */
  cap: number;
  /** Reasoning up to this position is not sent, because the server no longer accepts it. */
  staleReasoning: number;
}

/** Returns the layout of an agent's latest request. One that went with a rewound message no longer counts. */
export function readLayout(db: Database, task: string, agent: string): RequestLayout | null {
  const sql = `SELECT layout FROM request_layouts JOIN messages ON id = message
    WHERE task = ? AND agent = ? ORDER BY position DESC LIMIT 1`;
  return JSON.parse(db.value<string>(sql, task, agent) ?? 'null');
}

/** Records the layout of a request for this thread. */
export function saveLayout(db: Database, thread: readonly StoredMessage[], layout: RequestLayout): void {
  const last = thread.at(-1);
  if (last) db.run('INSERT OR REPLACE INTO request_layouts VALUES (?, ?)', last.id, JSON.stringify(layout));
}

/**
 * Returns the layout for the next request of this thread, which is `previous` itself if nothing has changed. A change to
 * the system prompt becomes a note at the end, or just before the user's new message, so that the model answers that.
 * If the user has taken text back, the layout starts afresh, since the old one would go on sending it.
 */
export function extendLayout(
  previous: RequestLayout | null,
  current: Pick<RequestLayout, 'basis' | 'instructions' | 'cap'>,
  thread: readonly StoredMessage[],
): RequestLayout {
  const fresh = { ...current, amended: null, notes: [], staleReasoning: 0 };
  if (previous?.basis !== current.basis) return fresh;
  const earlier = previous.amended ?? previous.instructions;
  const text = describeInstructionChange(earlier, current.instructions);
  if (text === null) return previous;
  if (hasWithdrawnText(earlier, current.instructions)) return fresh;
  const anchor = (thread.at(-1)?.role === 'user' && thread.at(-2)) || thread.at(-1);
  const notes = [...previous.notes, { after: anchor?.position ?? 0, text }];
  if (estimateTokens(notes) > Math.min(MAX_NOTE_TOKENS, previous.cap)) return fresh;
  return { ...previous, amended: current.instructions, notes };
}

/** Gives the steps their notes, and takes out their stale reasoning. */
export function applyLayout(steps: readonly Step[], { notes, staleReasoning }: RequestLayout): Step[] {
  return steps.map((step) => {
    const { content, position } = step;
    const isStale = Array.isArray(content) && position <= staleReasoning;
    return {
      ...step,
      content: isStale ? content.filter(({ type }) => type !== 'reasoning') : content,
      notes: notes.filter(({ after }) => after === position).map(({ text }) => text),
    };
  });
}
