import type { Result } from '../../../protocol/methods.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import { getTask, listTasks } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';

const EXCERPT_BEFORE = 10;
const EXCERPT_AFTER = 100;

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

/** Finds text in the tasks' titles, folder names and messages, ignoring case. */
export function searchTasks({ db, chat }: Pick<Services, 'db' | 'chat'>, wanted: string): Result<'task/search'> {
  const text = wanted.trim().replaceAll('\0', '').slice(0, 200).toWellFormed().normalize();
  const indexIn = (whole: string): number => whole.normalize().toLowerCase().indexOf(text.toLowerCase());
  return listTasks(db).flatMap((id) => {
    const { title } = getTask(db, id);
    if ([title, ...listTaskFolders(db, id).map(({ name }) => name)].some((name) => indexIn(name) >= 0))
      return { task: id, excerpt: '' };
    const found = chat.findLatest(id, globFor(text));
    if (!found) return [];
    const start = Math.max(0, indexIn(found) - EXCERPT_BEFORE);
    const excerpt = found.slice(start, start + EXCERPT_BEFORE + EXCERPT_AFTER).replace(/\s+/g, ' ');
    return { task: id, excerpt: (start > 0 ? '…' : '') + excerpt.toWellFormed() };
  });
}
