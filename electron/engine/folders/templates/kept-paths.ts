import * as z from 'zod';
import { Failure } from '../../../protocol/failure.ts';
import type { Copy } from '../copy.ts';
import { GuestRefusalError } from '../guest/channel.ts';
import { EmptyReply, type FileService } from '../guest/file-service.ts';
import { WITHHOLD_REASONS, type WithholdingRules } from '../host/withholding/rules.ts';
import { nameOf } from '../state/paths.ts';

/**
 * A file or folder that was made in a sandbox at a withheld path, such as node_modules, and that a template gives to
 * new copies. It is stored as JSON, so the property names must not change.
 */
export interface KeptPath {
  /** The name that it has in the sandbox while it is put aside. */
  number: number;
  /** The path of the real folder. */
  root: string;
  /** The name to show, as `<folder>/<path>`. */
  name: string;
  path: string;
  folder: boolean;
  reason: string;
}

const MoveReply = z.object({ moved: z.array(z.int()).max(100_000) });

/**
 * Lists the paths that a template could keep. A file with a secret's name, such as .env, is listed only if the user's
 * own set-up script made it. If an agent made it, it may hold a real secret.
 */
export function listKeepablePaths(copies: readonly Copy[], madeByScript: boolean): KeptPath[] {
  const reasons: string[] = [
    WITHHOLD_REASONS.cache,
    WITHHOLD_REASONS.ignored,
    WITHHOLD_REASONS.listed,
    ...(madeByScript ? [WITHHOLD_REASONS.secret] : []),
  ];
  return copies
    .flatMap((copy) =>
      (copy.facts.left ?? [])
        .filter(({ path, reason }) => reasons.includes(reason) && nameOf(path) !== '__pycache__')
        // A path that the user fetched by name is one of the task's changes, so it is not kept.
        .filter(({ path }) => [copy.ledger.get(path), ...copy.ledger.children(path)].every(({ pulled }) => !pulled))
        .map((left) => ({ ...left, root: copy.folder.path, name: `${copy.folder.name}/${left.path}` })),
    )
    .map((item, number) => ({ ...item, number }));
}

async function moveKeptPaths(
  files: FileService,
  operation: string,
  items: [KeptPath, Copy][],
  signal: AbortSignal,
): Promise<KeptPath[]> {
  const request = { operation, items: items.map(([{ number, path }, copy]) => [number, copy.folder.name, path]) };
  const moved = new Set((await files.request(request, MoveReply, signal).catch(throwAsFailure)).moved);
  return items.flatMap(([item]) => (moved.has(item.number) ? item : []));
}

function throwAsFailure(error: unknown): never {
  if (!(error instanceof GuestRefusalError)) throw error;
  throw new Failure('sync_failed', `The starting point's files could not be moved in the sandbox: ${error.message}.`);
}

/**
 * Puts the `wanted` paths aside, and then removes the copies from the sandbox with their changes and repositories.
 * Returns the paths that were put aside.
 */
export async function stripCopies(
  files: FileService,
  copies: readonly Copy[],
  wanted: readonly KeptPath[],
  signal: AbortSignal,
): Promise<KeptPath[]> {
  const items = copies.flatMap((copy) =>
    wanted.filter(({ root }) => root === copy.folder.path).map((item): [KeptPath, Copy] => [item, copy]),
  );
  const kept = await moveKeptPaths(files, 'putAside', items, signal);
  await files.request({ operation: 'detach' }, EmptyReply, signal).catch(throwAsFailure);
  for (const { folder } of copies)
    await files.request({ operation: 'remove', folder: folder.name }, EmptyReply, signal).catch(throwAsFailure);
  return kept;
}

/**
 * Moves a template's kept paths into new copies. Only paths that the current rules withhold go in, so none becomes a
 * change.
 */
export async function restoreKeptPaths(
  files: FileService,
  copies: readonly Copy[],
  kept: readonly KeptPath[],
  rulesOf: (copy: Copy) => Promise<WithholdingRules>,
  signal: AbortSignal,
): Promise<void> {
  const items: [KeptPath, Copy][] = [];
  for (const copy of copies) {
    const rules = await rulesOf(copy);
    for (const item of kept.filter(({ root }) => root === copy.folder.path)) {
      const why = rules.getReason(item.path, item.folder);
      const isFree = copy.ledger.get(item.path).copy === null;
      if (isFree && (why === item.reason || why === WITHHOLD_REASONS.cache || why === WITHHOLD_REASONS.ignored))
        items.push([item, copy]);
    }
  }
  const placed = await moveKeptPaths(files, 'putBack', items, signal);
  // The paths are recorded straight away, so that no scan of the sandbox walks through them.
  for (const copy of copies) {
    const own = placed.filter(({ root }) => root === copy.folder.path);
    copy.updateFacts({
      left: [...(copy.facts.left ?? []), ...own.map(({ path, folder, reason }) => ({ path, folder, reason }))],
    });
  }
}
