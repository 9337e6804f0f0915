import { isCompactCommand } from '../../../protocol/slash-commands.ts';
import { MAIN_AGENT } from '../../../protocol/task.ts';
import type { Usage } from '../../../protocol/usage.ts';
import type { Database } from '../../store/database.ts';
import type { Chat } from './chat.ts';

// A /compact message is in the chat, but is never sent to the model. It is queued, rewound and forked like any other.

/** Turns a message that has just been added into a request for a summary. */
export function addCompactionRequest(db: Database, chat: Chat, message: string): void {
  chat.hideFromModel(message);
  db.run('INSERT INTO compaction_requests (message) VALUES (?)', message);
}

/**
 * Lists the requests that the turn which began at the position `turn` has yet to carry out. One that an earlier turn
 * left undone, because of Stop or a crash, has lapsed.
 */
export function listOpenCompactionRequests(db: Database, task: string, turn: number): { id: string; text: string }[] {
  const sql = `SELECT id, text FROM compaction_requests JOIN messages ON messages.id = compaction_requests.message
    WHERE task = ?1 AND done_at IS NULL AND (position > ?2 OR state = 'queued') ORDER BY position`;
  return db.all(sql, task, turn);
}

/** `tokensLeft` is null if nothing was summarised. */
export function finishCompactionRequest(
  db: Database,
  message: string,
  position: number,
  tokensLeft: number | null,
): void {
  const sql = 'UPDATE compaction_requests SET done_at = ?, tokens_left = ? WHERE message = ?';
  db.run(sql, position, tokensLeft, message);
}

/** Whether a turn has nothing to do but summarise, and so needs no sandbox. */
export function isCompactionTurn(db: Database, chat: Chat, task: string, turn: number): boolean {
  const requests = new Set(listOpenCompactionRequests(db, task, turn).map(({ id }) => id));
  if (requests.size === 0) return false;
  return chat
    .list(task)
    .every(({ id, position, state }) => requests.has(id) || (position <= turn && state !== 'queued'));
}

/** Returns the summary that answers the user's last message, if that is /compact. Otherwise it returns ''. */
export function findRequestedSummary(chat: Chat, task: string): string {
  const own = chat
    .list(task)
    .filter(({ agent, role }) => agent === MAIN_AGENT && (role === 'user' || role === 'summary'));
  const [request, last] = own.slice(-2);
  return request?.role === 'user' && isCompactCommand(request.text) && last?.role === 'summary' ? last.text : '';
}

/** After /compact, no server has counted the shorter conversation. Our estimate stands in until the next reply. */
export function withCompactedContext(db: Database, task: string, usage: Usage): Usage {
  const sql = `SELECT tokens_left FROM compaction_requests JOIN messages ON messages.id = compaction_requests.message
    WHERE task = ?1 AND tokens_left IS NOT NULL AND NOT EXISTS (
      SELECT 1 FROM messages AS later JOIN usage ON usage.message = later.id
      WHERE later.task = ?1 AND later.agent = ?2 AND later.position > done_at
    ) ORDER BY done_at DESC LIMIT 1`;
  const used = db.value<number>(sql, task, MAIN_AGENT);
  return used === undefined || !usage.context ? usage : { ...usage, context: { ...usage.context, used } };
}
