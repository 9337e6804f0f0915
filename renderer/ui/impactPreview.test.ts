import { expect, test } from 'vitest';
import { confirmationRequired, parseImpactPreview } from '../../electron/protocol/maintenance.ts';

test('a refusal gives back every loss under its heading, and a name cannot add a line', () => {
  const outlook = [
    { heading: 'The task "Plan: May" has work', items: ['2 changes', 'Ignored files: a:'] },
    { heading: 'The folder a\n  - b has work', items: ['c\nd'] },
  ];
  expect(parseImpactPreview(confirmationRequired(outlook).message)).toEqual([
    outlook[0],
    { heading: 'The folder a⟨U+000A⟩  - b has work', items: ['c⟨U+000A⟩d'] },
  ]);
});
