import type { Message } from '../../../protocol/task.ts';
import type { Database } from '../../store/database.ts';

// The chat shows a slash command as it was typed. What the model got in its place is kept here, since the command's own
// text may change later.

export function saveExpansion(db: Database, message: string, text: string): void {
  db.run('INSERT INTO command_expansions VALUES (?, ?)', message, text);
}

export function findExpansion(db: Database, message: string): string | null {
  return db.value<string>('SELECT text FROM command_expansions WHERE message = ?', message) ?? null;
}

export function addExpansions(db: Database, messages: readonly Message[]): Message[] {
  return messages.map((message) => {
    const expansion = message.role === 'user' && message.text.startsWith('/') ? findExpansion(db, message.id) : null;
    return expansion === null ? message : { ...message, expansion };
  });
}
