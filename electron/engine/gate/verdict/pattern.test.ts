import { expect, it } from 'vitest';
import type { RuleKind } from '../../../protocol/gate.ts';
import { normalizePattern } from './pattern.ts';

it.each<[RuleKind, string, string]>([
  ['tool', ' bash ', 'bash'],
  ['tool', 'mcp__github__*', 'mcp__github__*'],
  ['command', `"npm"   t'es't`, 'npm test'],
  ['command', `echo "it's here"`, `echo 'it'\\''s here'`],
  ['command', '\\time make', "'time' make"],
  ['path', './src//a/', 'src/a'],
  ['path', 'src/**', 'src'],
  ['path', './', '.'],
  ['path', '**', '.'],
  ['path', '/**', '/'],
  ['path', 'app/[id]', 'app/[id]'],
  ['path', 'c:\\Users\\Ada\\', 'C:/Users/Ada'],
  ['host', 'Example.COM.:0443', 'example.com:443'],
  ['host', '*.bücher.example', '*.xn--bcher-kva.example'],
  ['host', '2001:DB8:0::1', '[2001:db8::1]'],
  ['host', '[2001:db8::1]:80', '[2001:db8::1]:80'],
])('gives the %s pattern %j one spelling', (kind, pattern, normal) => {
  expect(normalizePattern(kind, pattern)).toBe(normal);
  expect(normalizePattern(kind, normal)).toBe(normal);
});

const REFUSED: Record<RuleKind, string[]> = {
  tool: ['', 'a b', '*_file', 'a'.repeat(2001)],
  command: ['a && b', 'a; b', 'a | b', 'a &', 'a\nb', 'a > b', 'a $b', 'a *', 'A=1 a', 'a "b', 'a # b', '(a)', '~/a'],
  path: ['../a', 'a/../b', '*.ts', 'a/**/b', 'a/*', 'a.{js,ts}', 'key[12]', '~/a', 'a\\b', 'a\0'],
  host: ['*', 'https://a.test', 'a.test/b', 'a.*.test', 'a.test:0', 'a.test:65536', '*.192.0.2.1', 'a b', 'u@a.test'],
};

it.each(Object.entries(REFUSED))('refuses malformed %s patterns', (kind, patterns) => {
  for (const pattern of patterns) {
    expect(() => normalizePattern(kind as RuleKind, pattern), pattern).toThrow(
      expect.objectContaining({ code: 'rule_invalid' }),
    );
  }
});
