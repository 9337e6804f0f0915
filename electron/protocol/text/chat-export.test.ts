import * as fc from 'fast-check';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { expect, test } from 'vitest';
import { sanitiseMarkdown } from './chat-export.ts';
import { escapeProse } from './hidden-characters.ts';
import { isTooComplexToParse } from './markdown.ts';

const typesIn = (node) => [node.type, ...(node.children ?? []).flatMap(typesIn)];

test('an export leaves code as it is', () => {
  const text = 'Use `Array<T>`.\n\n```html\n<img src="a"> ![b](c)\n```\n';
  expect(sanitiseMarkdown(`${text}<b> ![b](c)`)).toBe(`${text}&lt;b> !&#91;b](c)`);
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
      expect(
        typesIn(fromMarkdown(`${sanitiseMarkdown(text)}\n\n# Next\n\n${sanitiseMarkdown('```\n![a](b)\n```')}`)).filter(
          (type) => /image|html/.test(type),
        ),
      ).toEqual([]);
    }),
    { seed: 1, numRuns: 600 },
  );
});

test('Markdown that would overflow or hold up the parser is known, and long ordinary text is not taken for it', () => {
  const hostile = [`${'>'.repeat(3000)} a`, `${'- '.repeat(500)}a`, '*a '.repeat(3000), '[a\n'.repeat(3000)];
  const ordinary = [
    '- **a** `b_c` [d](e)\n'.repeat(2000),
    `\`\`\`\n${'    total_price = a_b * 2\n'.repeat(600)}\`\`\``,
  ];
  expect([hostile.map(isTooComplexToParse), ordinary.map(isTooComplexToParse)]).toEqual([
    hostile.map(() => true),
    [false, false],
  ]);
});

test('prose keeps its joiners and wide spaces, and shows what could reorder it', () => {
  expect(escapeProse('⚠️ a\u00a0: می\u200cشود\u3000\u202e\x1b')).toBe('⚠️ a\u00a0: می\u200cشود\u3000⟨U+202E⟩⟨U+001B⟩');
});
