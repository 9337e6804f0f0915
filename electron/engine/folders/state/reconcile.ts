import { sameContent, type Version } from './version.ts';

/**
 * Why a path is a change when the task's own work did not make it one. After a `rewind` or a `restore` from the trash,
 * applying the change would take back something newer in the real folder. After the `database` was replaced, it might.
 * `companion` marks a conflict in a group of files (see companions.ts).
 */
export type ChangeCause = 'rewind' | 'restore' | 'database' | 'companion';

/**
 * Everything that is known about one path of one task's copy. The functions in this file are its transitions: they do
 * no I/O, and return a normalised state.
 */
export interface PathState {
  path: string;
  /** The last version that both sides agreed on. */
  base: Version;
  /** The task's version. Whenever it differs from the host's, its bytes are in the store. */
  copy: Version;
  /** The real folder's version, as last seen. It is null for a withheld path that the task has not worked on. */
  host: Version;
  /** The version in the sandbox. It differs from `copy` until `copy` has been sent. */
  guest: Version;
  /**
   * The host file's identity and times when it was hashed. It is null when they cannot prove that the file is
   * unchanged.
   */
  stamp: string | null;
  /** When the host's file was last modified, in milliseconds. */
  time: number | null;
  /** The sandbox has yet to be sent `time`. */
  timeUnsent: boolean;
  /** For a host file with several names (hard links): `<device>:<inode>:<number of names>`. */
  links: string | null;
  /**
   * The change is never applied automatically, because it came back by an undo or a rewind, was rejected, or waited in a
   * read-only folder.
   */
  undone: boolean;
  cause: ChangeCause | null;
  /**
   * The user fetched this withheld path by name. Scans of the host skip it, so the real file never flows into the copy.
   */
  pulled: boolean;
  /**
   * The path was withheld after the task had worked on it. Its versions are tracked as usual, but none is sent to the
   * sandbox.
   */
  withheld: boolean;
}

export function emptyPathState(path: string): PathState {
  const versions = { base: null, copy: null, host: null, guest: null };
  return {
    path,
    ...versions,
    stamp: null,
    time: null,
    timeUnsent: false,
    links: null,
    undone: false,
    cause: null,
    pulled: false,
    withheld: false,
  };
}

/** The part of a path's state that the trash keeps when the user gives up a change. */
export type SavedState = Pick<PathState, 'path' | 'base' | 'copy' | 'undone' | 'pulled' | 'cause'>;

export function isChanged(state: PathState): boolean {
  return state.copy !== state.base;
}

/** The version that the sandbox should hold. */
export function versionForGuest(state: Pick<PathState, 'copy' | 'withheld'>): Version {
  return state.withheld ? null : state.copy;
}

export function inConflict(state: PathState): boolean {
  return isChanged(state) && (state.host !== state.base || state.cause === 'companion');
}

/**
 * Applies the two standing rules: an unchanged copy follows the host, and when both sides agree, that is the new base.
 */
function normalize(state: PathState): PathState {
  const copy = isChanged(state) ? state.copy : state.host;
  return copy === state.host ? { ...state, copy, base: copy, undone: false, cause: null } : state;
}

export function withHostVersion(state: PathState, host: Version, stamp: string | null): PathState {
  return normalize({ ...state, host, stamp });
}

export function withGuestVersion(state: PathState, guest: Version): PathState {
  if (guest === state.guest || guest === state.copy || guest === versionForGuest(state)) return { ...state, guest };
  // If the sandbox had yet to receive a newer version, the task worked on the older one, which is therefore the base.
  const base = state.guest === state.copy ? state.base : state.guest;
  return normalize({ ...state, base, copy: guest, guest });
}

/** The writer has put `written` in the real folder. The disk may have given it other permissions than the copy has. */
export function afterApply(state: PathState, written: Version): PathState {
  const copy = sameContent(state.copy, written) ? written : state.copy;
  return normalize({ ...state, base: written, copy, host: written, stamp: null });
}

export function afterUndo(state: PathState, restored: Version): PathState {
  return normalize({ ...state, base: restored, host: restored, stamp: null, undone: true });
}

export function afterDiscard(state: PathState): PathState {
  return normalize({ ...state, copy: state.host });
}

/** The user has seen the host's version, and has ended the conflict with `copy` as the task's version. */
export function afterResolve(state: PathState, copy: Version): PathState {
  return normalize({ ...state, base: state.host, copy, cause: state.cause === 'companion' ? null : state.cause });
}

/** Replaces the task's version from outside the sandbox, as when the user renames a new file or discards hunks. */
export function withCopyVersion(state: PathState, copy: Version): PathState {
  return normalize({ ...state, copy });
}

/**
 * Sets the copy to its version at another checkpoint, when its base was `base`. The result counts as the task's own
 * work only if a change is waiting on that same base. Otherwise it would take back what was applied, edited or
 * discarded since, and gets the cause `rewind`.
 */
export function afterRewind(state: PathState, copy: Version, base: Version): PathState {
  return normalize({ ...state, copy, cause: isChanged(state) && state.base === base ? state.cause : 'rewind' });
}

/**
 * Brings back a change from the trash. It returns on its old base, so anything that the user has written since is a
 * conflict.
 */
export function afterRestore(state: PathState, saved: SavedState, cause: 'rewind' | 'restore'): PathState {
  const { copy, undone, pulled } = saved;
  const base = copy === saved.base && copy !== state.base ? state.host : saved.base;
  const next = { base, copy, undone, pulled: pulled || state.pulled, cause: base === saved.base ? saved.cause : cause };
  return normalize({ ...state, ...next });
}

/** Keeps `copy` as the task's version although the host has moved on, and marks the path as a conflict of its group. */
export function pinAsConflict(state: PathState, copy: Version): PathState {
  return normalize({ ...state, base: state.host, copy, cause: 'companion' });
}
