import * as fc from 'fast-check';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { expect, test } from 'vitest';
import { inert } from './export.ts';

const typesIn = (node) => [node.type, ...(node.children ?? []).flatMap(typesIn)];

test('an export leaves code as it is', () => {
  const text = 'Use `Array<T>`.\n\n```html\n<img src="a"> ![b](c)\n```\n';
  expect(inert(`${text}<b> ![b](c)`)).toBe(`${text}&lt;b> !&#91;b](c)`);
});

test('no mixture of Markdown leaves an image or HTML in an export', () => {
  const pieces = [
    '`',
    '``',
    '```\n',
    '\n',
    '\n\n',
    '    ',
    '> ',
    '- ',
    '\\',
    '|',
    '![a](b)',
    '<a b="',
    '">',
    '<div>',
    '!',
    '[',
  ];
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...pieces), maxLength: 14 }), (text) => {
      expect(typesIn(fromMarkdown(inert(text))).filter((type) => /image|html/.test(type))).toEqual([]);
    }),
    { seed: 1, numRuns: 1500 },
  );
});
