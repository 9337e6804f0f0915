import type { Copy } from '../copy.ts';
import { ancestorsOf, fold } from '../names.ts';
import { asFile, FOLDER, type Version } from '../version.ts';

/** One operation on one path of a real folder, which happens wholly or not at all. */
export interface Step {
  copy: Copy;
  path: string;
  /** What must be there, or the step is held. */
  before: Version;
  after: Version;
  /** False only when a person has accepted that `before` cannot be saved. */
  backup: boolean;
  /** A parent folder that is made on the way and is no change itself. */
  implied: boolean;
  /** The permissions of a folder that is made again. */
  folderMode: number | null;
}

export interface PlannedStep extends Step {
  /** A removal that makes room for a creation of the same name, or of one that some disk takes for the same. */
  makesRoom: boolean;
}

export function keyOf(copy: Copy, path: string): string {
  return `${copy.id}/${path}`;
}

/** Nothing can replace a folder, or be replaced by one, in a single operation. */
function split(step: Step): Step[] {
  const { before, after } = step;
  if (before === null || after === null || (before !== FOLDER && after !== FOLDER)) return [step];
  return [
    { ...step, after: null },
    { ...step, before: null },
  ];
}

/**
 * Orders the steps so that as little as possible is gone at any moment: removals come last, unless they make room.
 * `hasFolder` tells which parents need no making.
 */
export function plan(wanted: readonly Step[], hasFolder: (copy: Copy, path: string) => boolean): PlannedStep[] {
  const steps = wanted.flatMap(split);
  const removals = steps.filter((step) => step.after === null);
  const writes = steps.filter((step) => step.after !== null);

  const planned = new Set(writes.map((step) => keyOf(step.copy, step.path)));
  for (const step of [...writes]) {
    for (const path of ancestorsOf(step.path)) {
      if (planned.has(keyOf(step.copy, path))) continue;
      planned.add(keyOf(step.copy, path));
      if (!hasFolder(step.copy, path))
        writes.push({ ...step, path, before: null, after: FOLDER, implied: true, folderMode: null });
    }
  }

  const created = new Set(
    writes.filter((step) => step.before === null).map((step) => keyOf(step.copy, fold(step.path))),
  );
  const inTheWay = new Set(
    removals
      .filter((step) => created.has(keyOf(step.copy, fold(step.path))))
      .map((step) => keyOf(step.copy, step.path)),
  );
  const makesRoom = (step: Step): boolean =>
    [step.path, ...ancestorsOf(step.path)].some((path) => inTheWay.has(keyOf(step.copy, path)));

  const parentsFirst = (a: Step, b: Step): number => (a.path < b.path ? -1 : Number(a.path > b.path));
  const childrenFirst = removals
    .sort(parentsFirst)
    .reverse()
    .map((step) => ({ ...step, makesRoom: makesRoom(step) }));
  return [
    ...childrenFirst.filter((step) => step.makesRoom),
    ...writes.sort(parentsFirst).map((step) => ({ ...step, makesRoom: false })),
    ...childrenFirst.filter((step) => !step.makesRoom),
  ];
}

/** The permissions that an applied file gets. The sandbox cannot make it unreadable, or newly writable by others. */
export function appliedMode(base: Version, wanted: number): number {
  const old = asFile(base)?.mode ?? 0;
  return wanted === old && old !== 0 ? old : (wanted & ~(0o022 & ~old)) | 0o400;
}
