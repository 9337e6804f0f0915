import { joinFirstFew } from '../base/names.ts';

const MAX_LISTED_NAMES = 8;

/** Joins the first few names for a sentence, and counts the rest. */
export function listNames(names: readonly string[]): string {
  return joinFirstFew(names, MAX_LISTED_NAMES);
}

/** The start of a message, on one line, as the title of a task or a checkpoint. */
export function titleFromPrompt(prompt: string): string {
  const characters = [...prompt.trim().slice(0, 400).replace(/\s+/g, ' ')];
  return characters.length > 80 ? `${characters.slice(0, 79).join('')}…` : characters.join('');
}

export const FORK_SUFFIX = ' (fork)';

/**
 * The title of a task whose first request has changed, as by a rewind. A title that was made from that request follows
 * it, and any other is kept.
 */
export function followFirstRequest(title: string, before: string, after: string): string {
  const suffix = ['', FORK_SUFFIX].find((each) => title === titleFromPrompt(before) + each);
  return suffix === undefined ? title : titleFromPrompt(after) + (after && suffix);
}
