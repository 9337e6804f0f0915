const DATE_NOTE = /\n\n\[Guesthouse\] Sent on [^\n]*?UTC[+-]\d\d:\d\d\)?\./g;

/** Removes the date note that the engine adds to a user's message, since the note differs in each run. */
export const removeDateNotes = (text) => text.replace(DATE_NOTE, '');

export const findDateNotes = (text) => (text.match(DATE_NOTE) ?? []).map((note) => note.trim());
