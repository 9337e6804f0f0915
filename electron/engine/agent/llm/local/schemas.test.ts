import { expect, test } from 'vitest';
import { loosenToolSchemas } from './schemas.ts';

test('what llama.cpp cannot compile is dropped at any depth, but no argument or value that is named like it', () => {
  const request = (strict) => ({
    messages: [{ role: 'user', content: 'Hello', format: 'kept' }],
    tools: [
      {
        type: 'function',
        function: {
          name: 'search',
          parameters: {
            required: ['pattern'],
            properties: {
              pattern: { type: 'string', ...(strict && { pattern: '\\S', maxLength: 120_000 }) },
              properties: {
                type: 'array',
                items: { anyOf: [{ $ref: '#/$defs/format' }, strict ? { $ref: 'x' } : {}] },
              },
              options: { default: { format: 'kept' } },
            },
            $defs: { format: { type: 'string', ...(strict && { format: 'uri' }) } },
          },
        },
      },
    ],
  });
  expect(loosenToolSchemas(request(true))).toEqual(request(false));
  expect(JSON.stringify(loosenToolSchemas({ model: 'm' }))).toBe('{"model":"m"}');
});
