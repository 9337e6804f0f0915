import { Failure } from '../../../protocol/failure.ts';
import type { MemoryVersion } from '../../../protocol/memory.ts';
import type { Result } from '../../../protocol/methods.ts';
import type { Database } from '../../store/database.ts';
import { addMemoryVersion, getMemory, listMemoryVersions } from '../../store/tables/memory.ts';
import { type NotesServices, withdrawOutdatedProposals } from './proposals.ts';
import { diffTexts, toStoredText } from './text.ts';

// The user's own edits. `project` is a project's id for its notes, and null for the user's instructions.

/** `base` is the version that the user began from, if their client knows it. */
export function saveMemory(
  services: NotesServices,
  project: string | null,
  text: string,
  base?: number,
): MemoryVersion {
  const { db } = services;
  const stored = toStoredText(text);
  return db.transaction(() => {
    const current = getMemory(db, project);
    if (stored === current.text) return current;
    if (base !== undefined && base !== current.version) {
      const what = project === null ? 'instructions' : 'notes';
      throw new Failure('fingerprint_mismatch', `The ${what} were changed meanwhile, so your text was not saved.`);
    }
    addMemoryVersion(db, project, stored, null);
    withdrawOutdatedProposals(services);
    return getMemory(db, project);
  });
}

export function restoreMemory(services: NotesServices, project: string | null, version: number): MemoryVersion {
  const earlier = listMemoryVersions(services.db, project).find((each) => each.version === version);
  if (!earlier)
    throw new Failure('not_found', `There is no version ${version}. The history lists those that are kept.`);
  return saveMemory(services, project, earlier.text);
}

export function listMemoryHistory(db: Database, project: string | null): Result<'memory/history'> {
  const versions = listMemoryVersions(db, project);
  return versions.map((each, at) => ({ ...each, diff: diffTexts(versions[at + 1]?.text ?? '', each.text) }));
}
