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
