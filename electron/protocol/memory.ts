import * as z from 'zod';
import { accepts } from './define-method.ts';
import { LIMITS } from './limits.ts';
import { Id } from './task.ts';

// "Memory" is the text that every task starts with: the user's instructions for all projects, and each project's notes.

/** The most characters in the instructions, and in one project's notes. */
export const MAX_MEMORY_LENGTH = 16_000;
export const MAX_MEMORY_VERSIONS = 100;

export const NOTES_TOOL = 'edit_notes';

export interface MemoryVersion {
  /** Versions are numbered from 1. Text that has never been saved is empty, and has the version 0. */
  version: number;
  text: string;
  /** For a change that the agent proposed, this is the title of its task. It is null for the user's own edit. */
  proposedIn: string | null;
  savedAt: number;
}

/** `project` is the id of a project or of one of its tasks. Without it, the user's instructions are meant. */
const OfMemory = z.object({ project: Id.optional() });

export const memoryMethods = {
  'memory/read': accepts(OfMemory).returns<MemoryVersion>(),
  /** With `base`, this fails with `fingerprint_mismatch` unless that version is still the latest. */
  'memory/save': accepts(
    OfMemory.extend({ text: z.string().max(LIMITS.prompt), base: z.int().min(0).optional() }),
  ).returns<MemoryVersion>(),
  /** Lists the versions, newest first, each with unified diff hunks against the one before it. */
  'memory/history': accepts(OfMemory).returns<(MemoryVersion & { diff: string })[]>(),
  /** Saves the text of an earlier version as a new version. */
  'memory/restore': accepts(OfMemory.extend({ version: z.int().min(1) })).returns<MemoryVersion>(),
};
