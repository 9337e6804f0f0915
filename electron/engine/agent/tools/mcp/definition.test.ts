import { expect, test } from 'vitest';
import { createDefinitionRedactor, outlineServer } from './definition.ts';

const SECRET = 'sk-planted-0123456789abcdef';

test.each([
  `https://mcp.test/a?apiKey=${SECRET}`,
  `https://mcp.test/${SECRET}/sse`,
  `API_KEY=${SECRET}`,
  `{"apiKey":"${SECRET}"}`,
  `Authorization: Bearer ${SECRET}`,
  `--dsn=postgres://me:${SECRET}@db.test/shop`,
])('the argument %s is written down without its secret', (argument) => {
  const definition = { type: 'stdio', command: 'npx', args: ['server', argument], env: {} };
  expect(outlineServer('server', { definition, filled: [] }).where).toMatch(/^npx server (?!.*planted).*\[hidden\]/);
});

test("a server's answers lose its secrets, and keep the ordinary words of its settings", () => {
  const headers = { 'X-Env': 'production', 'X-Api-Key': 'short-key' };
  const scrub = createDefinitionRedactor({
    definition: { type: 'http', url: 'https://mcp.test/?features=database', headers },
    filled: [],
  });
  expect(scrub('database production short-key')).toBe('database production [hidden]');
});
