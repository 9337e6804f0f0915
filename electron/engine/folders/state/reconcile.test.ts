import { expect, test } from 'vitest';
import * as reconcile from './reconcile.ts';

const {
  afterApply: applied,
  afterDiscard: discarded,
  withGuestVersion: guestSeen,
  withHostVersion: hostSeen,
  inConflict,
  isChanged,
  afterResolve: resolved,
  afterUndo: undone,
  emptyPathState: unknownPath,
} = reconcile;
const [A, B, C] = ['a', 'b', 'c'].map((hash) => `file:644:1:${hash}`);
const agreed = (version) => ({ ...unknownPath('p'), base: version, copy: version, host: version, guest: version });
const verdictOf = (state) => (inConflict(state) ? 'conflict' : isChanged(state) ? 'change' : 'nothing');

test.each([
  // base, copy, host, then what is listed, and the new base and copy
  [A, A, A, 'nothing', A, A],
  [A, A, B, 'nothing', B, B],
  [A, A, null, 'nothing', null, null],
  [null, null, A, 'nothing', A, A],
  [A, A, 'folder', 'nothing', 'folder', 'folder'],
  [A, B, A, 'change', A, B],
  [A, null, A, 'change', A, null],
  [null, A, null, 'change', null, A],
  [A, 'file:755:1:a', A, 'change', A, 'file:755:1:a'],
  [A, 'link:x', A, 'change', A, 'link:x'],
  [A, B, B, 'nothing', B, B],
  [A, null, null, 'nothing', null, null],
  [null, 'folder', 'folder', 'nothing', 'folder', 'folder'],
  [A, B, C, 'conflict', A, B],
  [A, B, null, 'conflict', A, B],
  [A, null, B, 'conflict', A, null],
  [null, A, B, 'conflict', null, A],
  [null, A, 'folder', 'conflict', null, A],
  [A, B, 'file:755:1:a', 'conflict', A, B],
])('base %s, copy %s and host %s list %s, whichever side is seen first', (base, copy, host, listed, ...next) => {
  const start = agreed(base);
  for (const state of [hostSeen(guestSeen(start, copy), host, null), guestSeen(hostSeen(start, host, null), copy)])
    expect([verdictOf(state), state.base, state.copy]).toEqual([listed, ...next]);
});

test('apply, undo, discard and resolve each move what they should', () => {
  const changed = guestSeen(agreed(A), B);
  expect(applied(changed, B)).toMatchObject({ base: B, copy: B, host: B });
  expect(applied(changed, C)).toMatchObject({ base: C, copy: B, host: C });
  expect(applied(changed, 'file:777:1:b').copy).toBe('file:777:1:b');
  expect(undone(applied(changed, B), A)).toMatchObject({ base: A, copy: B, host: A, undone: true });
  expect(discarded(hostSeen(changed, C, null))).toMatchObject({ base: C, copy: C, guest: B });
  expect(resolved(hostSeen(changed, C, null), B)).toMatchObject({ base: C, copy: B, host: C });
});
