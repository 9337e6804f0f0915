import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import {
  COMPACT_COMMAND,
  MAX_SAVED_PROMPT_LENGTH,
  MAX_SAVED_PROMPTS,
  type SavedPrompt,
} from '../../../protocol/slash-commands.ts';
import type { Database } from '../../store/database.ts';

/** A name has no colon, so that it cannot be taken for an MCP server's prompt. */
const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,63}$/u;
const MAX_LINE_LENGTH = 200;

const SELECT = 'SELECT name, description, argument_hint AS argumentHint, text FROM saved_prompts';

/** People type the slash along with the name. */
function withoutSlash(name: string): string {
  return name.trim().replace(/^\//, '');
}

function findSavedPrompt(db: Database, name: string): SavedPrompt | undefined {
  return db.get<SavedPrompt>(`${SELECT} WHERE name = ?`, name);
}

function toLine(text: string, what: string): string {
  const line = text.trim().replace(/\s+/g, ' ').toWellFormed();
  if (line.length > MAX_LINE_LENGTH) throw new Failure('usage', `${what} may have ${MAX_LINE_LENGTH} characters.`);
  return line;
}

function checkPrompt(params: Params<'prompt/save'>): SavedPrompt {
  const [name, text] = [withoutSlash(params.name), params.text.trim().toWellFormed()];
  if (!NAME.test(name))
    throw new Failure(
      'usage',
      'A name has up to 64 letters, digits, "-" and "_", and starts with a letter or a digit.',
    );
  if (name === COMPACT_COMMAND) throw new Failure('name_taken', `/${name} is built in. Choose another name.`);
  if (!text) throw new Failure('usage', 'The prompt is empty.');
  if (text.length > MAX_SAVED_PROMPT_LENGTH)
    throw new Failure('usage', `A prompt may have ${MAX_SAVED_PROMPT_LENGTH.toLocaleString('en')} characters.`);
  const description = toLine(params.description ?? '', 'A description');
  return { name, description, argumentHint: toLine(params.argumentHint ?? '', 'A hint for the arguments'), text };
}

export function listSavedPrompts(db: Database): SavedPrompt[] {
  return db.all<SavedPrompt>(`${SELECT} ORDER BY name`);
}

export function savePrompt(db: Database, params: Params<'prompt/save'>): SavedPrompt {
  const prompt = checkPrompt(params);
  const { name, description, argumentHint, text } = prompt;
  return db.transaction(() => {
    if (name !== params.replaces && !params.overwrite && findSavedPrompt(db, name))
      throw new Failure('name_taken', `You already have a prompt called /${name}.`);
    db.run('DELETE FROM saved_prompts WHERE name IN (?, ?)', name, params.replaces ?? name);
    if ((db.value<number>('SELECT count(*) FROM saved_prompts') ?? 0) >= MAX_SAVED_PROMPTS)
      throw new Failure('usage', `You may have ${MAX_SAVED_PROMPTS} saved prompts. Remove one first.`);
    db.run('INSERT INTO saved_prompts VALUES (?, ?, ?, ?)', name, description, argumentHint, text);
    db.emit({ type: 'prompts/updated' });
    return prompt;
  });
}

/** Returns the prompt that was removed. */
export function removePrompt(db: Database, typed: string): SavedPrompt {
  const name = withoutSlash(typed);
  const prompt = findSavedPrompt(db, name);
  if (!prompt) throw new Failure('not_found', `You have no prompt /${name}. "guesthouse prompts" lists them.`);
  db.run('DELETE FROM saved_prompts WHERE name = ?', name);
  db.emit({ type: 'prompts/updated' });
  return prompt;
}
