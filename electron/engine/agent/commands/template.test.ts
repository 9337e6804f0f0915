import { expect, test } from 'vitest';
import { parseSlashCommand } from '../../../protocol/slash-commands.ts';
import { fillTemplate } from './template.ts';

test.each([
  ['Fix $ARGUMENTS now', 'a  "b c"\nd', 'Fix a  "b c"\nd now'],
  ['From $1 to $2', '"New York" Bob\'s', "From New York to Bob's"],
  ['From $0 to $1', 'a b', 'From a to b'],
  ['$ARGUMENTS[1] $ARGUMENTS[0]$ARGUMENTS[2]', 'a b', 'b a'],
  ['No place', 'kept', 'No place\n\nkept'],
  ['Only $1', 'a b', 'Only a\n\na b'],
  ['Under $1.50, $20, $5 or \\$1: $1', 'a', 'Under $1.50, $20, $5 or $1: a'],
  ['$ARGUMENTS and $1', '$& $1 $ARGUMENTS', '$& $1 $ARGUMENTS and $&'],
  ['Nothing$ARGUMENTS', '', 'Nothing'],
])('%j with %j gives %j', (template, typed, filled) => {
  expect(fillTemplate(template, typed)).toBe(filled);
});

test('a template that repeats a long argument is refused before it is built', () => {
  expect(() => fillTemplate('$ARGUMENTS '.repeat(90_000), 'x'.repeat(1_000_000))).toThrow('too long');
});

test.each(['/etc/hosts is wrong', '// a comment', '/ 2', ' /compact', 'see /compact'])('%j is no command', (text) => {
  expect(parseSlashCommand(text)).toBeNull();
});
