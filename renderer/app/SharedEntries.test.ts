import { expect, test } from 'vitest';
import { SharedEntries } from './SharedEntries.ts';

/** A window whose saves stay under way until the test answers them. */
function openWindow(stored) {
  const window = { entries: {}, saves: [] };
  window.shared = new SharedEntries({
    read: () => window.entries,
    write(entries) {
      window.entries = entries;
    },
    send: (changes) => new Promise((resolve, reject) => window.saves.push({ changes, resolve, reject })),
  });
  window.shared.receiveAll(stored);
  window.type = (changes) => {
    window.entries = { ...window.entries, ...changes };
    return window.shared.save();
  };
  return window;
}

test("another window's changes are taken over, and are not sent back", async () => {
  const window = openWindow({ sent: 'Hello', kept: 'Later' });
  window.shared.receive({ sent: null, added: 'New' });
  await window.shared.save();
  expect([window.entries, window.saves]).toEqual([{ kept: 'Later', added: 'New' }, []]);
});

test('the report of an earlier save does not undo what was typed or deleted since', async () => {
  const window = openWindow({});
  const saves = [window.type({ draft: 'a' }), window.type({ draft: undefined })];
  for (const [at, { changes, resolve }] of window.saves.entries()) {
    window.shared.receive(changes);
    expect(window.entries.draft).toBeUndefined();
    resolve();
    await saves[at];
  }
  expect(window.saves.map(({ changes }) => changes)).toEqual([{ draft: 'a' }, { draft: null }]);
  expect(window.shared.getUnconfirmed()).toEqual({});
});

test('after a lost connection, what was typed meanwhile is sent, and what was sent elsewhere leaves', async () => {
  const window = openWindow({ mine: 'Old', sent: 'Hello' });
  const failing = window.type({ mine: 'Typed offline' });
  window.saves[0].reject(new Error('Offline'));
  await failing;
  window.shared.receiveAll({ mine: 'Old' });
  void window.shared.save();
  expect([window.entries, window.saves[1].changes]).toEqual([{ mine: 'Typed offline' }, { mine: 'Typed offline' }]);
});
