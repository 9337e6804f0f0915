const DATE_NOTE = /\n\n\[Guesthouse\] Sent on [^\n]*?UTC[+-]\d\d:\d\d\)?\./g;

/** A user's message without the date that the engine adds, which is another in each run. */
export const undated = (text) => text.replace(DATE_NOTE, '');

/** The date notes in a text. */
export const datesIn = (text) => (text.match(DATE_NOTE) ?? []).map((note) => note.trim());
