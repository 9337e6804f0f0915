import { expect, test } from 'vitest';
import { mayHoldSecret } from './mayHoldSecret.ts';

test.each([
  'server --api-key plain',
  'LEVEL=plain server',
  'mysql-server -pplain',
  'server postgres://me:plain@db/shop',
  'https://me:pla',
  'https://plain@git.test/app',
  'https://api.test/mcp?k=plain',
  'https://api.test/s/a81Kd93jx0/mcp',
  'server 123e4567-e89b-12d3',
  'server xKpQmZrTwLbN',
  '{"a": {"env": {"A": "plain"}}}',
  '{"a": {"headers": {"A": "pla',
])('%s may hold a secret', (text) => expect(mayHoldSecret(text)).toBe(true));

test.each([
  'npx -y @modelcontextprotocol/server-memory@1.2.0 /work/notes',
  'https://git.test/team/app.git',
  'http://localhost:11434/v1',
  '{"mcpServers": {"a": {"url": "https://api.test/mcp"}}}',
])('%s holds none', (text) => expect(mayHoldSecret(text)).toBe(false));
