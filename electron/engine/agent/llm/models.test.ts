import { describe, expect, onTestFinished, test } from 'vitest';
import { KEY, MODELS, startJsonServer, startKeylessServer } from '../../../../e2e/support/strict/server.ts';
import { NEVER_ABORTED } from '../../base/abort.ts';
import { openHarness } from '../testing/harness.ts';
import { parseModelId } from './models.ts';
import { connectChatCompletions } from './providers/compatible.ts';
import { findLocalModelServers, parsePorts } from './providers/find-servers.ts';

async function owned(starting) {
  const server = await starting;
  onTestFinished(server.stop);
  return server;
}

describe.each(MODELS)('%s', (model) => {
  const { provider, name } = parseModelId(model);

  test('is listed without the models that cannot chat, and passes the test', async () => {
    const { models, variables } = await openHarness(model);
    const context = provider === 'openai' ? 272_000 : 200_000;
    const listed = await models.list({ provider }, variables, NEVER_ABORTED);
    expect(listed).toContainEqual({ name, context });
    expect(JSON.stringify(listed)).not.toContain('embed');
    expect(await models.test({ provider, name }, variables, NEVER_ABORTED)).toEqual({ name, context });
  });

  test('names a wrong key, without repeating it', async () => {
    const { models, variables } = await openHarness(model);
    for (const method of ['list', 'test']) {
      const error = await models[method]({ provider, name, key: 'wrong-77' }, variables, NEVER_ABORTED).catch((e) => e);
      expect(error).toMatchObject({ code: 'model_key_rejected', message: expect.stringContaining('rejected the key') });
      expect(error.message).not.toContain('wrong-77');
    }
  });

  test('sends neither a stored key nor that of a client to another address, nor after a redirect', async () => {
    const { models, variables, strict } = await openHarness(model);
    const seen = [];
    const other = await owned(startJsonServer(({ headers, json }) => json({}, seen.push(headers) && 404)));
    const url = `${strict.url}/${provider === 'google' ? 'v1beta' : 'v1'}`;
    const elsewhere = `${other.url}/v1`;
    await models.save({ provider, name, url, key: KEY }, {});
    await models.test({ provider, name }, {}, NEVER_ABORTED);

    const moved = Object.fromEntries(
      Object.keys(variables)
        .filter((each) => each.endsWith('URL'))
        .map((each) => [each, elsewhere]),
    );
    await expect(models.test({ provider, name }, moved, NEVER_ABORTED)).rejects.toThrow();
    expect((await models.settings(moved)).overrides[provider].url).toBe(elsewhere);
    for (const method of ['list', 'test'])
      await expect(models[method]({ provider, name, url: elsewhere }, variables, NEVER_ABORTED)).rejects.toThrow();
    await models.save({ provider, name, url: elsewhere }, {});
    await expect(models.test({ provider, name }, {}, NEVER_ABORTED)).rejects.toThrow();
    expect((await models.settings({})).providers[provider]).toEqual({ url: elsewhere, key: 'none' });

    const redirector = await owned(startJsonServer(({ json }) => json({}, 307, { location: elsewhere })));
    for (const method of ['list', 'test'])
      await expect(
        models[method]({ provider, name, url: redirector.url, key: KEY }, {}, NEVER_ABORTED),
      ).rejects.toThrow('redirects');
    expect(JSON.stringify(seen)).not.toContain(KEY);
    expect(seen.length > 0).toBe(provider === 'compatible');
  });
});

test.each([
  [{ url: 'localhost:11434' }, 'must begin with http'],
  [{ url: 'http://me:secret@127.0.0.1/v1' }, 'no password'],
  [{ url: 'http://127.0.0.1/v1?key=1' }, 'query'],
  [{ key: 'two words' }, 'holds a space'],
  [{ url: '', key: 'key' }, "needs its server's address"],
  [{ name: ' ' }, 'is not a model'],
])('saving %j is refused, and changes nothing', async (change, words) => {
  const { models, strict } = await openHarness(null);
  await models.save({ provider: 'compatible', name: 'a', url: `${strict.url}/v1`, key: KEY }, {});
  const before = await models.settings({});
  await expect(models.save({ provider: 'compatible', name: 'b', ...change }, {})).rejects.toThrow(words);
  expect(await models.settings({})).toEqual(before);
});

test.each([
  [
    'a web page',
    ({ response }) => response.setHeader('content-type', 'text/html').end('<p>Hi'),
    /web page/,
    /web page/,
  ],
  ['other JSON', ({ json }) => json({ hello: 1 }), /not a list of models/, /Check the address/],
  ['nothing', ({ response }) => response.destroy(), /could not be reached/, /could not be reached/],
  ['404', ({ json }) => json({}, 404), /no list of models/, /does not know a /],
])('an address that answers with %s is explained', async (_name, handle, ofList, ofTest) => {
  const { models } = await openHarness(null);
  const access = { provider: 'compatible', name: 'a', url: `${(await owned(startJsonServer(handle))).url}/v1` };
  await expect(models.list(access, {}, NEVER_ABORTED)).rejects.toThrow(ofList);
  await expect(models.test(access, {}, NEVER_ABORTED)).rejects.toThrow(ofTest);
});

describe('local servers', () => {
  const list = (...ids) => ({ '/v1/models': { data: ids.map((id) => ({ id })) } });
  const ollama = () => ({ ...list('small:latest', 'big:8b'), '/api/ps': { models: [] } });
  const studio = {
    ...list('a', 'b'),
    '/api/v0/models': { data: [{ id: 'b', max_context_length: 99_000, loaded_context_length: 8192 }] },
  };
  const llama = { ...list('m.gguf'), '/props': { default_generation_settings: { n_ctx: 16_384 } } };

  test('are found by what they answer, and other programs are passed over', async () => {
    const { strict } = await openHarness(null);
    const tables = [ollama(), studio, llama, { '/v1/models': { data: null } }, { '/v1/models': { shop: true } }, {}];
    const fixtures = await Promise.all(tables.map((table) => owned(startKeylessServer(table))));
    const { servers } = await findLocalModelServers(
      [...fixtures, strict].map(({ port }) => port).join(),
      NEVER_ABORTED,
    );
    expect(
      servers.map(({ product, needsKey, models }) => [product, needsKey, models.map(({ context }) => context)]),
    ).toEqual([
      ['Ollama', false, [null, null]],
      ['LM Studio', false, [null, 8192]],
      ['llama.cpp', false, [16_384]],
      ['OpenAI-compatible server', false, []],
      ['OpenAI-compatible server', true, []],
    ]);
    expect(servers[0].url).toBe(`${fixtures[0].url}/v1`);
  });

  test('are known to need a key even when their list is open to all', async () => {
    const { port } = await owned(
      startJsonServer(({ path, json }) =>
        path === '/v1/models' ? json(llama[path]) : json({ error: { message: 'Invalid API Key' } }, 401),
      ),
    );
    expect((await findLocalModelServers(String(port), NEVER_ABORTED)).servers).toMatchObject([
      { needsKey: true, models: [{ name: 'm.gguf' }] },
    ]);
  });

  test('are looked for at their usual ports, unless others are named', () => {
    expect([parsePorts(undefined), parsePorts('81, 82,81')]).toEqual([
      [11434, 1234, 8080, 9931],
      [81, 82],
    ]);
    for (const bad of ['0', '70000', 'host:80', '1-100', '1,']) expect(() => parsePorts(bad)).toThrow('port numbers');
  });

  test('may be silent for long if they are LM Studio or llama.cpp, even before a model is loaded', async () => {
    const { models } = await openHarness('compatible/a');
    const listed = { '/v1/models': { data: [{ id: 'a', owned_by: 'llamacpp', meta: { n_ctx: 4096 } }] } };
    const found = [];
    for (const table of [studio, llama, listed, list('a')]) {
      const { url } = await owned(startKeylessServer(table));
      models.destinations.set('t', null);
      const model = await models.resolve('t', 'compatible/a', { GUESTHOUSE_MODEL_URL: `${url}/v1` });
      await model.checkAlive?.(NEVER_ABORTED);
      found.push(model.stallMs);
    }
    expect(found).toEqual([3_600_000, 3_600_000, 3_600_000, undefined]);
  });

  test('tell the size that a model was loaded with, once it is, and a setting can only lower it', async () => {
    const { models } = await openHarness('compatible/small');
    const table = { ...list('small', 'big'), '/api/v0/models': { data: [] } };
    const server = await owned(startKeylessServer(table));
    const save = (context) =>
      models.save({ provider: 'compatible', name: 'small', url: `${server.url}/v1`, key: KEY, context }, {});
    const size = async () => (await models.resolve('t', 'compatible/small', {})).contextSize;
    await save(undefined);
    expect(await size()).toBe(128_000);
    await save(500_000);
    expect(await size()).toBe(500_000);
    table['/api/v0/models'].data.push({ id: 'small', loaded_context_length: 4096 });
    expect(await size()).toBe(4096);
    const asked = server.asked.length;
    await save(3000);
    expect(await size()).toBe(3000);
    await save(null);
    expect(await size()).toBe(4096);
    expect(server.asked).toHaveLength(asked);
    expect(new Set(server.asked.filter(({ key }) => key).map(({ path }) => path))).toEqual(new Set(['/v1/models']));
  });
});

test('a provider that the engine runs by itself needs only an entry in the table', async () => {
  const entry = {
    label: 'own',
    connect: async (connecting) =>
      connectChatCompletions({ ...connecting, endpoint: { url: `${harness.strict.url}/v1`, key: KEY } }, 50_000),
  };
  const harness = await openHarness('compatible/own', { providers: { compatible: entry } });
  harness.variables = {};
  await harness.models.save({ provider: 'compatible', name: 'own' }, {});
  await harness.send('Go');
  expect(harness.usage().context).toMatchObject({ size: 50_000, assumed: false });
});
