const MAX_LISTED_NAMES = 8;

/** Joins the first few names for a sentence, and counts the rest. */
export function listNames(names: readonly string[]): string {
  const more = names.length - MAX_LISTED_NAMES;
  return names.slice(0, MAX_LISTED_NAMES).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** The start of a message, on one line, as the title of a task or a checkpoint. */
export function titleFromPrompt(prompt: string): string {
  const characters = [...prompt.trim().slice(0, 400).replace(/\s+/g, ' ')];
  return characters.length > 80 ? `${characters.slice(0, 79).join('')}…` : characters.join('');
}
