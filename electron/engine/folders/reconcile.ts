import { sameContent, type Version } from './version.ts';

/**
 * What made a path a change, where the task's own work did not. After a `rewind` or a `restore` from the trash, the change
 * would take back something newer in the real folder, and after the `database` was replaced it may. `companion` is a
 * conflict: see companions.ts.
 */
export type Cause = 'rewind' | 'restore' | 'database' | 'companion';

/** All that is known of one path of one task's copy. Every function here returns it settled, and does no I/O. */
export interface PathState {
  path: string;
  /** The last version that both sides agreed on. */
  base: Version;
  /** The task's version. Whenever it differs from the host's, its bytes are in the store. */
  copy: Version;
  /** The real folder's, as last seen. Null for a withheld path. */
  host: Version;
  /** What the sandbox holds. It differs from `copy` until that has been sent. */
  guest: Version;
  /** The host file's identity and times when it was hashed; null when they prove nothing. */
  stamp: string | null;
  /** When the host's file was last modified, in milliseconds. */
  time: number | null;
  /** The sandbox has yet to be given `time`. */
  timeUnsent: boolean;
  /** For a host file with several names (hard links): `<device>:<inode>:<number of names>`. */
  links: string | null;
  /** The change came back by an undo, or was rejected, so it is never applied automatically. */
  undone: boolean;
  cause: Cause | null;
  /** Fetched by name from a withheld path. Scans of the host leave it alone, so nothing there flows into the copy. */
  pulled: boolean;
  /** It was kept out after the task had worked on it. Its versions are followed as usual, but the sandbox gets none. */
  withheld: boolean;
}

export function unknownPath(path: string): PathState {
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

/** What is kept of a path's state when the user gives it up. */
export type SavedState = Pick<PathState, 'path' | 'base' | 'copy' | 'undone' | 'pulled' | 'cause'>;

export function isChanged(state: PathState): boolean {
  return state.copy !== state.base;
}

/** What the sandbox is meant to hold. */
export function forGuest(state: Pick<PathState, 'copy' | 'withheld'>): Version {
  return state.withheld ? null : state.copy;
}

export function inConflict(state: PathState): boolean {
  return isChanged(state) && (state.host !== state.base || state.cause === 'companion');
}

/** An unchanged copy follows the host, and sides that agree make a new base. */
function settle(state: PathState): PathState {
  const copy = isChanged(state) ? state.copy : state.host;
  return copy === state.host ? { ...state, copy, base: copy, undone: false, cause: null } : state;
}

export function hostSeen(state: PathState, host: Version, stamp: string | null): PathState {
  return settle({ ...state, host, stamp });
}

export function guestSeen(state: PathState, guest: Version): PathState {
  if (guest === state.guest || guest === state.copy || guest === forGuest(state)) return { ...state, guest };
  // Work on a version that was about to be replaced rests on that version, and not on its replacement.
  const base = state.guest === state.copy ? state.base : state.guest;
  return settle({ ...state, base, copy: guest, guest });
}

/** The writer put `written` on the host. The disk may have given it other permissions than the copy has. */
export function applied(state: PathState, written: Version): PathState {
  const copy = sameContent(state.copy, written) ? written : state.copy;
  return settle({ ...state, base: written, copy, host: written, stamp: null });
}

export function undone(state: PathState, restored: Version): PathState {
  return settle({ ...state, base: restored, host: restored, stamp: null, undone: true });
}

export function discarded(state: PathState): PathState {
  return settle({ ...state, copy: state.host });
}

/** The user has seen the host's version, and chose `copy` to stand against it. */
export function resolved(state: PathState, copy: Version): PathState {
  return settle({ ...state, base: state.host, copy, cause: state.cause === 'companion' ? null : state.cause });
}

/** The task's version is replaced from outside the sandbox: by a rewind, a rename or discarded hunks. */
export function rewritten(state: PathState, copy: Version): PathState {
  return settle({ ...state, copy });
}

/**
 * The copy goes to the version of another checkpoint, which rested on `base`. That is the task's own work only while a
 * change waits on that same base. Otherwise it would take back what was applied, edited or discarded since.
 */
export function rewound(state: PathState, copy: Version, base: Version): PathState {
  return settle({ ...state, copy, cause: isChanged(state) && state.base === base ? state.cause : 'rewind' });
}

/** A change that was given up comes back on its old base, so whatever the user has written since is a conflict. */
export function restored(state: PathState, saved: SavedState, cause: 'rewind' | 'restore'): PathState {
  const { copy, undone, pulled } = saved;
  const base = copy === saved.base && copy !== state.base ? state.host : saved.base;
  const next = { base, copy, undone, pulled: pulled || state.pulled, cause: base === saved.base ? saved.cause : cause };
  return settle({ ...state, ...next });
}

/** The copy keeps `copy` although the host has moved on, as a conflict. */
export function pinned(state: PathState, copy: Version): PathState {
  return settle({ ...state, base: state.host, copy, cause: 'companion' });
}
