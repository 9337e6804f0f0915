import type { Action } from './gate.ts';

/**
 * Returns an action's arguments for display. Each part of each of `edit_file`'s `edits` becomes an argument of its own,
 * such as "edit 2 old_text", so that its text is shown as it is and not as JSON.
 */
export function expandEdits({ tool, arguments: args }: Pick<Action, 'tool' | 'arguments'>): Record<string, unknown> {
  const { edits, ...others } = args;
  const isList = Array.isArray(edits) && edits.every((edit) => typeof edit === 'object' && edit !== null);
  if (tool !== 'edit_file' || !isList) return args;
  const parts = edits.flatMap((edit, index) =>
    Object.entries(edit).map(([name, value]) => [`edit ${index + 1} ${name}`, value]),
  );
  return { ...others, ...Object.fromEntries(parts) };
}
