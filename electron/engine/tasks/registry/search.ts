import { setImmediate } from 'node:timers/promises';
import type { Result } from '../../../protocol/methods.ts';
import { listTaskFileNames } from '../../agent/tools/task-files.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import { findTask, listTasks } from '../../store/tables/tasks.ts';
import type { Services } from '../services.ts';
import { createExcerpt, foldText, parseSearchWords } from './search-words.ts';

/** A search lets the engine's other work go on this often. */
const YIELD_AFTER_MS = 10;

type SearchServices = Pick<Services, 'db' | 'chat'>;

/**
 * Returns null unless the task has every word somewhere. The excerpt is empty if the title and the folders have them all.
 * Otherwise it is from a file's name, or else from the latest message, that has one of the other words.
 */
function matchTask({ db, chat }: SearchServices, task: string, words: readonly string[]): { excerpt: string } | null {
  const record = findTask(db, task);
  if (!record) return null;
  const names = foldText([record.title, ...listTaskFolders(db, task).map(({ name }) => name)].join('\n'));
  let missing = words.filter((word) => !names.includes(word));
  if (missing.length === 0) return { excerpt: '' };
  let first: { text: string; word: string } | undefined;
  for (const text of [...listTaskFileNames(db, task), ...chat.listSpokenTexts(task)]) {
    const folded = foldText(text);
    const found = missing.filter((word) => folded.includes(word));
    if (!found[0]) continue;
    first ??= { text, word: found[0] };
    missing = missing.filter((word) => !found.includes(word));
    if (missing.length === 0) return { excerpt: createExcerpt(first.text, first.word) };
  }
  return null;
}

/**
 * Finds the tasks that have all of the query's words, in any order, in their titles, folders, files' names and messages.
 * It reads one task at a time and keeps no index, so that nothing stays in memory and no deleted text stays on the disk.
 */
export async function searchTasks(
  services: SearchServices,
  query: string,
  signal: AbortSignal,
): Promise<Result<'task/search'>> {
  const words = parseSearchWords(query);
  const results: Result<'task/search'> = [];
  let lastYieldAt = performance.now();
  for (const task of listTasks(services.db)) {
    const match = matchTask(services, task, words);
    if (match) results.push({ task, ...match });
    if (performance.now() - lastYieldAt < YIELD_AFTER_MS) continue;
    await setImmediate();
    signal.throwIfAborted();
    lastYieldAt = performance.now();
  }
  return results;
}
