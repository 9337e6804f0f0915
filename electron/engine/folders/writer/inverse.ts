import { asFile, FOLDER, sameContent } from '../state/version.ts';
import { pathKey, type Step } from './plan.ts';

/** Returns the steps that undo these steps and restore each file's metadata. */
export function invertSteps(steps: readonly Step[]): Step[] {
  const moves = new Map(
    steps.flatMap((step) =>
      step.details.from === undefined ? [] : [[pathKey(step.copy, step.details.from), step] as const],
    ),
  );
  return steps.map((step) => {
    const { copy, path, before, after } = step;
    const { found, from, otherNames, companions, foundBeside } = step.details;
    const move = moves.get(pathKey(copy, path));
    const isEdit = asFile(before) && asFile(after) && from === undefined && !move;
    return {
      ...step,
      before: after,
      after: before,
      details: {
        // A file that was edited keeps the tags that it has now, since the user may have changed them.
        give: isEdit ? { mode: found?.mode, times: found?.times } : found,
        from: move && before !== FOLDER && sameContent(move.after, before) ? move.path : undefined,
        otherNames,
        companions,
        foundBeside,
      },
    };
  });
}
