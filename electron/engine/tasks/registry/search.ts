import { LONGEST_TITLE } from '../../../protocol/desk.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import type { Database } from '../../store/database.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import type { Task } from '../task.ts';

const BEFORE = 10;
const AFTER = 100;

export function rename(db: Database, task: Task, title: string): void {
  const line = title.toWellFormed().replace(/\s+/g, ' ').trim();
  if (!line) throw new Failure('usage', 'The name is empty.');
  if (line.length > LONGEST_TITLE) throw new Failure('usage', `A name may have ${LONGEST_TITLE} characters.`);
  db.run('UPDATE tasks SET title = ? WHERE id = ?', line, task.id);
  task.publish();
}

export function archive(db: Database, task: Task, archived: boolean): void {
  if (archived && ['running', 'waiting'].includes(task.turns.state))
    throw new Failure('usage', 'This task is still working. Stop it first.');
  db.run('UPDATE tasks SET archived = ? WHERE id = ?', Number(archived), task.id);
  task.publish();
}

/** SQLite ignores case only in ASCII, so each letter is given to GLOB as a set of its forms. */
function globFor(text: string): string {
  const forms = (character: string): string[] =>
    [...new Set([character, character.toLowerCase(), character.toUpperCase()])].filter(
      (form) => [...form].length === 1,
    );
  const piece = (character: string): string =>
    forms(character).length > 1 || '*?['.includes(character) ? `[${forms(character).join('')}]` : character;
  return `*${[...text].map(piece).join('')}*`;
}

export function search(db: Database, wanted: string): Result<'task/search'> {
  const text = wanted.trim().replaceAll('\0', '').slice(0, 200).toWellFormed().normalize();
  const placeIn = (whole: string): number => whole.normalize().toLowerCase().indexOf(text.toLowerCase());
  const sql = `SELECT text FROM messages WHERE task = ? AND role IN ('user', 'assistant') AND text GLOB ?
    ORDER BY position DESC LIMIT 1`;
  const tasks = db.all<{ id: string; title: string }>(
    'SELECT id, title FROM tasks WHERE NOT draft AND trash IS NULL ORDER BY rowid DESC',
  );
  return tasks.flatMap(({ id, title }) => {
    if ([title, ...listTaskFolders(db, id).map(({ name }) => name)].some((name) => placeIn(name) >= 0))
      return { task: id, excerpt: '' };
    const found = db.get<{ text: string }>(sql, id, globFor(text))?.text;
    if (!found) return [];
    const start = Math.max(0, placeIn(found) - BEFORE);
    const excerpt = found.slice(start, start + BEFORE + AFTER).replace(/\s+/g, ' ');
    return { task: id, excerpt: (start > 0 ? '…' : '') + excerpt.toWellFormed() };
  });
}
