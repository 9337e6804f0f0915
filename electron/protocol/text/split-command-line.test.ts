import { expect, test } from 'vitest';
import { splitCommandLine } from './split-command-line.ts';

test.each([
  ['  npx -y  server ', ['npx', '-y', 'server']],
  [`node "my server.js" --name='a "b"' c\\ d ''`, ['node', 'my server.js', '--name=a "b"', 'c d', '']],
  ['echo "a \\" b" $HOME', ['echo', 'a " b', '$HOME']],
])('splits %s', (line, words) => expect(splitCommandLine(line)).toEqual(words));

test('refuses an open quote', () => expect(() => splitCommandLine('node "server.js')).toThrow('not closed'));
