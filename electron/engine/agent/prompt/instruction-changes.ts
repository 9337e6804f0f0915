/** Splits a system prompt at its blank lines, except those inside a tag, which quotes one file or other source. */
export function splitParagraphs(instructions: string): string[] {
  const paragraphs: string[] = [];
  let openTag: string | undefined;
  for (const piece of instructions.split('\n\n')) {
    paragraphs.push(openTag ? `${paragraphs.pop()}\n\n${piece}` : piece);
    for (const [, slash, name] of piece.matchAll(/^<(\/?)([\w-]+)(?: [^\n]*)?>$/gm)) {
      if (!slash) openTag ??= name;
      else if (name === openTag) openTag = undefined;
    }
  }
  return paragraphs;
}

/** Returns the note that tells a model how its system prompt has changed, or null if it has the same paragraphs. */
export function describeInstructionChange(earlier: string, current: string): string | null {
  const [before, now] = [splitParagraphs(earlier), splitParagraphs(current)];
  const gone = before.filter((paragraph) => !now.includes(paragraph));
  const added = now.filter((paragraph) => !before.includes(paragraph));
  if (gone.length + added.length === 0) return null;
  return [
    '[Guesthouse] Your instructions have changed. Carry on with your work.',
    ...gone.map((paragraph) => `Withdrawn: the paragraph that begins ${quoteOpening(paragraph, before)}.`),
    ...added.map((paragraph) => `In force now: ${paragraph}`),
  ].join('\n\n');
}

/** Quotes enough of a paragraph's start to tell it from the others. */
function quoteOpening(paragraph: string, all: readonly string[]): string {
  const isShared = (opening: string): boolean => all.some((other) => other !== paragraph && other.startsWith(opening));
  let length = 80;
  while (length < paragraph.length && isShared(paragraph.slice(0, length))) length *= 2;
  return JSON.stringify(paragraph.slice(0, length));
}
