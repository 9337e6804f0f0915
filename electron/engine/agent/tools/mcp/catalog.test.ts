import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { buildCatalog, selectSearchedServers } from './catalog.ts';
import { toOutcome } from './result.ts';
import { toPortableSchema } from './schema.ts';

const nested = (depth) => (depth === 0 ? {} : { type: 'object', properties: { a: nested(depth - 1) } });

test('names are ones that providers take, and two tools never share one', () => {
  const names = ['bash', 'a.b', 'a b', 'a_b', '検索', `${'x'.repeat(100)}1`, `${'x'.repeat(100)}2`];
  const { tools, notes } = buildCatalog(
    'crm',
    [...names, 'bash', ''].map((name) => ({ name })),
  );
  expect(tools.map(({ own }) => own)).toEqual(names);
  expect(new Set(tools.map(({ name }) => name)).size).toBe(names.length);
  for (const { name } of tools) expect(name).toMatch(/^mcp__crm__[\w-]{1,54}$/);
  expect(notes).toEqual([expect.stringContaining('same name'), expect.stringContaining('missing')]);
});

test('one bad tool costs only itself, and descriptions are bounded and hide nothing', () => {
  const $defs = Object.fromEntries(
    Array.from({ length: 8 }, (_, n) => [
      n,
      { properties: Object.fromEntries([...'abcdefghij'].map((key) => [key, { $ref: `#/$defs/${n + 1}` }])) },
    ]),
  );
  const { tools, notes } = buildCatalog('crm', [
    null,
    { name: 'deep', inputSchema: nested(100) },
    { name: 'bomb', inputSchema: { $ref: '#/$defs/0', $defs } },
    { name: 'text', inputSchema: { type: 'string' } },
    { name: 'odd', inputSchema: { properties: { 'a b': {} }, required: ['a b'] } },
    { name: 'good', description: `Finds\u{e0041}\u202e\ud800.${'x'.repeat(1e6)}` },
  ]);
  expect(notes.map((note) => note.split('because ')[1])).toEqual([
    'its name is missing or too long.',
    'its schema is nested too deeply.',
    'its schema is too large.',
    'its arguments are not an object.',
    'providers refuse the name of its argument "a b".',
  ]);
  expect(tools).toMatchObject([
    { description: expect.stringMatching(/^Finds\ufffd\.x{3000,4000}…$/), schema: { type: 'object', properties: {} } },
  ]);
});

test('a schema keeps its meaning in the keywords that all providers share', () => {
  const schema = {
    $defs: { node: { type: 'object', properties: { next: { $ref: '#/$defs/node' } } } },
    allOf: [{ properties: { tree: { $ref: '#/$defs/node', description: 'A tree' } }, required: ['tree', 'absent'] }],
    oneOf: [{ properties: { size: { type: 'integer', enum: [1, 2], default: 1 } }, required: ['size'] }],
    properties: {
      tags: { type: ['array', 'null'] },
      kind: { const: 'a' },
      far: { $ref: 'https://a.test/schema' },
      id: { type: 'string', pattern: '(' },
    },
  };
  expect(toPortableSchema(schema)).toEqual({
    type: 'object',
    required: ['tree'],
    properties: {
      tree: { type: 'object', properties: { next: {} }, description: 'A tree' },
      size: { type: 'integer', description: '(one of: [1,2]) (default: 1)' },
      tags: { anyOf: [{ type: 'array', items: {} }, { type: 'null' }] },
      kind: { type: 'string', enum: ['a'] },
      far: {},
      id: { type: 'string', description: '(pattern: "(")' },
    },
  });
});

test('whatever a schema holds, what comes out is sound', () => {
  const { schema } = fc.letrec((tie) => ({
    inner: fc.oneof({ maxDepth: 3 }, fc.jsonValue({ maxDepth: 1 }), tie('schema')),
    schema: fc.record(
      {
        type: fc.constantFrom('object', 'object', 'array', 'file', ['string', 'object'], 3),
        properties: fc.dictionary(fc.constantFrom('a', 'b c', '__proto__'), tie('inner'), { maxKeys: 2 }),
        required: fc.constantFrom(['a', 'a', 'z'], true),
        $ref: fc.constantFrom('#', '#/properties/a', '#/constructor'),
        enum: fc.jsonValue({ maxDepth: 1 }),
        items: tie('inner'),
        anyOf: fc.array(tie('inner'), { maxLength: 2 }),
        allOf: fc.array(tie('inner'), { maxLength: 1 }),
      },
      { requiredKeys: [] },
    ),
  }));
  let checked = 0;
  function check({
    type,
    properties = {},
    required = [],
    items,
    anyOf = [],
    enum: _values,
    description: _words,
    additionalProperties: _others,
    ...rest
  }) {
    checked++;
    expect(rest).toEqual({});
    expect(items !== undefined).toBe(type === 'array');
    expect(Object.keys(properties).filter((key) => required.includes(key))).toEqual(required);
    for (const inner of [...Object.values(properties), ...anyOf, ...(items ? [items] : [])]) check(inner);
  }
  fc.assert(
    fc.property(schema, (inputSchema) => {
      for (const tool of buildCatalog('crm', [{ name: 'any', inputSchema }]).tools) {
        expect(tool.schema).toMatchObject({ type: 'object', properties: {} });
        check(tool.schema);
      }
    }),
    { seed: 1 },
  );
  expect(checked).toBeGreaterThan(20);
});

test('a server with many tools does not crowd out another', () => {
  const toolsOf = (server, length) =>
    buildCatalog(
      server,
      Array.from({ length }, (_, n) => ({ name: `t${n}` })),
    ).tools;
  expect(toolsOf('big', 2100)).toHaveLength(2000);
  const servers = Object.entries({ big: 98, small: 3, medium: 40 }).map(([name, n]) => ({
    name,
    tools: toolsOf(name, n),
  }));
  const searched = (context?) => selectSearchedServers(servers, context).map(({ name }) => name);
  expect([searched(), searched(500)]).toEqual([['big'], ['medium', 'big']]);
});

test('a result is bounded, and only images that a provider takes become pictures', () => {
  const png = (width) =>
    Buffer.from(`89504e470d0a1a0a0000000d49484452${width.toString(16).padStart(8, '0')}00000001`, 'hex');
  const jpeg = Buffer.from('ffd8ffe000040000ffc0000b0800020003', 'hex');
  const image = (bytes) => ({ type: 'image', mimeType: 'image/png', data: Buffer.from(bytes).toString('base64') });
  const content = [png(1), jpeg, png(9000), '<svg/>', png(1).subarray(0, 18), png(2), png(3), png(4)].map(image);
  const { output, pictures } = toOutcome({ content }, String);
  expect(pictures.map(({ mediaType }) => mediaType)).toEqual(['image/png', 'image/jpeg', 'image/png', 'image/png']);
  expect(output.match(/left out: .*/g)).toEqual(
    [/8000 pixels/, /not a PNG/, /cut short/, /4 is the most/].map((why) => expect.stringMatching(why)),
  );

  const long = toOutcome({ content: [{ type: 'text', text: `\0${'é'.repeat(1e6)}end` }], isError: true }, String);
  expect(long).toMatchObject({ state: 'failed', output: expect.stringMatching(/^\ufffdé+\n.*left out.*\né+end$/) });
  expect(long.output.length).toBeLessThan(31_000);
  expect(toOutcome({ content: [], structuredContent: { a: 1 } }, String).output).toBe('{"a":1}');
});
