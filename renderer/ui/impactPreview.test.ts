import { expect, test } from 'vitest';
import { outlookIn, unconfirmed } from '../../electron/protocol/upkeep.ts';

test('a refusal gives back every loss under its heading, and a name cannot add a line', () => {
  const outlook = [
    { heading: 'The task "Plan: May" has work', items: ['2 changes', 'Ignored files: a:'] },
    { heading: 'The folder a\n  - b has work', items: ['c\nd'] },
  ];
  expect(outlookIn(unconfirmed(outlook).message)).toEqual([
    outlook[0],
    { heading: 'The folder a⟨U+000A⟩  - b has work', items: ['c⟨U+000A⟩d'] },
  ]);
});
