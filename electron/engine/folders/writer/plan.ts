import { inBatches } from '../../base/collections.ts';
import type { Copy } from '../copy.ts';
import type { Metadata } from '../host/metadata.ts';
import { companionGroupKey } from '../state/companions.ts';
import { ancestorsOf, foldName } from '../state/paths.ts';
import { asFile, FOLDER, isLeaf, sameContent, type Version } from '../state/version.ts';

/**
 * What a step needs besides its two versions. The journal stores it as JSON for recovery and for the undo, so the
 * property names must not change.
 */
export interface StepDetails {
  /** The path that this file or folder is moving from. The metadata from there moves with it. */
  from?: string;
  /** This is set on both steps of a move that a single rename makes: the creation, and the removal that follows it. */
  rename?: true;
  /**
   * The user had already removed this path, or made this folder, before the write began. Recovery could not tell
   * otherwise.
   */
  wasSo?: true;
  /** The metadata (times, owner, tags) that `before` had. */
  found?: Metadata;
  /** The metadata that `after` had when an undo removed it. */
  foundByUndo?: Metadata;
  /** The metadata to give to `after`. Whatever is missing here is taken from the file that it replaces. */
  give?: Metadata;
  /** This is set when the user's file has hard links, and lists its other names inside the folder. */
  otherNames?: string[];
  /**
   * The versions that the file's companions must have if no step touches them. An unlisted companion must hold no data.
   */
  companions?: Record<string, Version>;
  /**
   * The versions that those companions had in the real folder, if different. An undo may put `before` back next to
   * these too.
   */
  foundBeside?: Record<string, Version>;
}

/** One operation on one path of a real folder. It happens completely or not at all. */
export interface Step {
  copy: Copy;
  path: string;
  /** The version that must be at the path. If it is not, the step is held. */
  before: Version;
  after: Version;
  /** This is false only when a person has accepted that `before` cannot be backed up. */
  backup: boolean;
  /** The step only creates a missing parent folder, and is not a change in the review. */
  implied: boolean;
  details: StepDetails;
}

/** The result of a step that succeeded. */
export interface StepResult {
  /** The version that is at the path now, with the permissions that the disk really gave it. */
  version: Version;
  /** This is false when the path already had the wanted version. */
  wrote: boolean;
  /** The metadata that the previous file had just before it was replaced. */
  found?: Metadata;
  /** The step was done by a rename, which creates one path and removes another. */
  moved?: true;
}

export interface PlannedStep extends Step {
  /**
   * The key of the unit that this step belongs to, if any. A unit is a set of steps that must succeed or fail together.
   * One kind is a replacement: a removal, the creation that needs the removed name, and all steps below those two
   * paths. While a replacement is under way, a file can be under neither name. The other kind is a group of companion
   * files.
   */
  unit: string | null;
}

/** How many steps are carried out before their outcomes are recorded in the journal. */
export const BATCH_SIZE = 100;

type PathTest = (copy: Copy, path: string) => boolean;

export function pathKey(copy: Copy, path: string): string {
  return `${copy.id}/${path}`;
}

/** Splits a step that replaces a folder, or replaces something with a folder, since no single operation can do that. */
function splitFolderReplacement(step: Step): Step[] {
  const { before, after } = step;
  if (before === null || after === null || (before !== FOLDER && after !== FOLDER)) return [step];
  return [
    { ...step, after: null, details: { otherNames: step.details.otherNames } },
    { ...step, before: null },
  ];
}

/**
 * Returns a function that gives the replacement unit of a step. `isFree` says which new names the disk tells apart from
 * removed names that differ only in case.
 */
export function findReplacementUnits(
  removals: readonly Step[],
  writes: readonly Step[],
  isFree: PathTest = () => false,
): (step: Step) => string | null {
  const leaving = Map.groupBy(removals, (step) => pathKey(step.copy, foldName(step.path)));
  const units = new Map<string, string>();
  for (const { copy, path, before } of writes) {
    const alike = before === null ? (leaving.get(pathKey(copy, foldName(path))) ?? []) : [];
    const removal =
      alike.find((other) => other.path === path) ??
      alike.find((other) => other.path.normalize() === path.normalize() || !isFree(copy, path));
    if (!removal) continue;
    const unit = pathKey(copy, removal.path);
    units.set(unit, unit).set(pathKey(copy, path), unit);
  }
  return ({ copy, path }) =>
    [...ancestorsOf(path), path].map((at) => units.get(pathKey(copy, at))).find(Boolean) ?? null;
}

/** Returns a function that gives the unit of a step whose file has companions among these steps. */
export function findCompanionUnits(steps: readonly Step[]): (step: Step) => string | null {
  const keyFor = ({ copy, path }: Step): string => `${pathKey(copy, companionGroupKey(path))}\0group`;
  const isFile = ({ before, after }: Step): boolean => [before, after].some(asFile);
  const groups = Map.groupBy(steps.filter(isFile), keyFor);
  return (step) =>
    isFile(step) && groups.get(keyFor(step))?.some(({ path }) => path !== step.path) ? keyFor(step) : null;
}

export function isCompanionUnit(unit: string | null): boolean {
  return unit?.endsWith('\0group') ?? false;
}

/** Puts the removal of each file that only moves directly after its creation, so that one rename can do both. */
function pairRenames(steps: readonly PlannedStep[]): PlannedStep[] {
  const isPlain = ({ unit }: PlannedStep): boolean => unit === null || isCompanionUnit(unit);
  const leaving = new Map(
    steps.filter((step) => step.after === null && isPlain(step)).map((step) => [pathKey(step.copy, step.path), step]),
  );
  const sources = new Map<PlannedStep, PlannedStep>();
  for (const step of steps) {
    const key = pathKey(step.copy, step.details.from ?? '');
    const source = step.before === null && isLeaf(step.after) && isPlain(step) && leaving.get(key);
    if (source && sameContent(source.before, step.after) && leaving.delete(key)) sources.set(step, source);
  }
  const moved = new Set(sources.values());
  return steps.flatMap((step) => {
    const source = sources.get(step);
    if (!source) return moved.has(step) ? [] : step;
    const unit = source.unit ?? step.unit;
    return [step, source].map((each) => ({ ...each, unit, details: { ...each.details, rename: true as const } }));
  });
}

/** Moves each new folder ahead of the files near it, so that those can be staged together. */
function withFoldersTogether(writes: readonly PlannedStep[]): PlannedStep[] {
  return [...inBatches(writes, BATCH_SIZE)].flatMap((some) =>
    some.toSorted((a, b) => Number(b.after === FOLDER) - Number(a.after === FOLDER)),
  );
}

/**
 * Orders the steps so that as little as possible is missing at any moment: replacements come first and are finished at
 * once, and other removals come last. Steps are added for the parent folders that `hasFolder` says are missing.
 */
export function planSteps(wanted: readonly Step[], hasFolder: PathTest, isFree?: PathTest): PlannedStep[] {
  const steps = wanted.flatMap(splitFolderReplacement);
  const removals = steps.filter((step) => step.after === null);
  const writes = steps.filter((step) => step.after !== null);

  const planned = new Set(writes.map((step) => pathKey(step.copy, step.path)));
  for (const step of [...writes]) {
    for (const path of ancestorsOf(step.path)) {
      if (planned.has(pathKey(step.copy, path))) continue;
      planned.add(pathKey(step.copy, path));
      if (!hasFolder(step.copy, path))
        writes.push({ ...step, path, before: null, after: FOLDER, implied: true, details: {} });
    }
  }

  const [replacementOf, groupFor] = [findReplacementUnits(removals, writes, isFree), findCompanionUnits(steps)];
  const unitOf = (step: Step): string | null => replacementOf(step) ?? groupFor(step);
  const parentsFirst = (some: readonly Step[]): PlannedStep[] =>
    some
      .map((step) => ({ ...step, unit: unitOf(step) }))
      .sort((a, b) => (a.path < b.path ? -1 : Number(a.path > b.path)));
  const [out, into] = [parentsFirst(removals).reverse(), parentsFirst(writes)];
  const early = new Set(
    into.flatMap(({ copy, path, unit }) => (unit ? [...ancestorsOf(path), path].map((at) => pathKey(copy, at)) : [])),
  );
  return pairRenames([
    ...out.filter((step) => step.unit && !isCompanionUnit(step.unit)),
    ...into.filter((step) => early.has(pathKey(step.copy, step.path))),
    ...out.filter((step) => isCompanionUnit(step.unit)),
    ...withFoldersTogether(into.filter((step) => !early.has(pathKey(step.copy, step.path)))),
    ...out.filter((step) => !step.unit),
  ]);
}

/**
 * Splits the steps into batches without cutting a unit or a rename in two. So whatever a crash leaves half done is in
 * the first unfinished batch.
 */
export function* splitIntoBatches<T extends PlannedStep>(steps: readonly T[]): Generator<T[]> {
  let end = Math.max(BATCH_SIZE, steps.findLastIndex((step) => step.unit) + 1);
  for (let start = 0; start < steps.length; start = end, end += BATCH_SIZE) {
    if (steps[end]?.details.rename && steps[end]?.after === null) end++;
    yield steps.slice(start, end);
  }
}

/**
 * The permissions that an applied file gets. The sandbox cannot make a file unreadable, or newly writable by others.
 */
export function appliedMode(base: Version, wanted: number): number {
  const old = asFile(base)?.mode ?? 0;
  return wanted === old && old !== 0 ? old : (wanted & ~(0o022 & ~old)) | 0o400;
}
