import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { startJsonServer } from '../../../../../e2e/support/strict/server.ts';
import { NEVER_ABORTED } from '../../../base/abort.ts';
import { addPicture } from '../../../store/tables/pictures.ts';
import { bash, openHarness, resultsIn, runs } from '../../testing/harness.ts';

const openOllama = (options = {}) => openHarness('compatible/qwen3', { product: 'Ollama', ...options });
const sizesIn = ({ strict }) => strict.requests.map(({ body }) => body.options.num_ctx);

/** Starts an Ollama whose chat requests `answer` handles, and points the harness at it. */
async function serveChat(harness, answer) {
  const server = await startJsonServer((request) =>
    request.path === '/api/chat'
      ? answer(request)
      : request.json({ data: [{ id: 'qwen3', owned_by: 'library' }], version: '1' }),
  );
  onTestFinished(server.stop);
  harness.variables = { GUESTHOUSE_MODEL_URL: `${server.url}/v1` };
}

test('with default settings a long conversation arrives whole, with its reasoning as reasoning', async () => {
  const harness = await openOllama();
  harness.outcome = (command) => ({ state: 'done', output: `${command} ${'log line\n'.repeat(1000)}` });
  harness.strict.next(runs('one', 'two'), { ...runs('three'), text: 'One more.' });
  await harness.send('Go');
  const { tokens, turns } = harness.last();
  expect([tokens > 8192, harness.strict.truncated, harness.strict.refusals]).toEqual([true, [], []]);
  expect(resultsIn(harness.last()).map((text) => text.split(' ')[0])).toEqual(['one', 'two', 'three']);
  expect(turns.filter(({ role }) => role === 'assistant')).toMatchObject([
    { text: '', reasoning: 'I should run one,two.' },
    { text: 'One more.', reasoning: 'I should run three.' },
  ]);
  expect(harness.usage().context).toEqual({ used: tokens + 20, size: 32_768, assumed: false });
});

test.each([
  ['the trained size, if that is small', { context: 8192 }, undefined, 8192],
  ["the Modelfile's size, if that is larger", { parameters: 'top_k 20\nnum_ctx    65536' }, undefined, 65_536],
  ["the user's smaller size", {}, 16_000, 16_000],
  ["the user's larger size", {}, 100_000, 100_000],
  ['no more than the trained size', { context: 40_960 }, 100_000, 40_960],
])('the context is %s', async (_name, options, context, size) => {
  const harness = await openOllama(options);
  await harness.models.save({ provider: 'compatible', name: 'qwen3', context }, {});
  await harness.send('Go');
  await harness.models.test({ provider: 'compatible', name: 'qwen3' }, harness.variables, NEVER_ABORTED);
  expect([...sizesIn(harness), harness.usage().context.size]).toEqual([size, size, size]);
});

test('a request that is longer than we estimated is refused and shortened, and never cut in silence', async () => {
  const harness = await openOllama();
  await harness.resolve();
  harness.strict.context = 9000;
  harness.outcome = () => ({ state: 'done', output: 'log line\n'.repeat(500) });
  harness.strict.next(...[...'abcde'].map((name) => runs(name)));
  await harness.send('Go');
  expect(harness.strict.refusals).toContain('the input length exceeds the context length');
  expect([harness.strict.truncated, harness.shown('summary').length > 0, harness.ran.length]).toEqual([[], true, 5]);
});

test('when memory is short the context is halved, and at last the cause is named', async () => {
  const harness = await openOllama();
  const short = { status: 500, message: 'model requires more system memory (9.1 GiB) than is available (7.0 GiB)' };
  harness.strict.next(short, runs('ls'), 'Done.', short, short);
  await harness.send('Go');
  await expect(harness.send('Go on')).rejects.toThrow(/too little memory for qwen3.*9.1 GiB/);
  expect(sizesIn(harness)).toEqual([32_768, 16_384, 16_384, 16_384, 8192]);
});

test.each(['/api/', '/api/chat'])(
  'if a proxy wants the key for %s, /v1 is used with its default size',
  async (guarded) => {
    const harness = await openOllama({ guarded });
    expect(await harness.resolve()).toMatchObject({ contextSize: 4096 });
    await harness.models.save({ provider: 'compatible', name: 'qwen3', context: 64_000 }, {});
    await harness.send('Go');
    expect([harness.last().format, harness.usage().context.size]).toEqual(['compatible', 64_000]);
  },
);

test('a model whose call Ollama has dropped is told so, and gets two more tries', async () => {
  const harness = await openOllama();
  harness.strict.next({ text: '' }, runs('kept'), { text: '' }, { text: '' }, { text: '' });
  await harness.send('Go');
  expect(harness.strict.requests[1].turns.at(-1).text).toContain('Your reply arrived empty');
  expect([harness.ran, harness.strict.requests.length, harness.strict.refusals]).toEqual([['kept'], 5, []]);
  expect(harness.shown('notice').filter(Boolean)).toEqual(['The model ended its turn without a word.']);
});

test('a model without vision is told that a picture is left out', async () => {
  const harness = await openOllama({ capabilities: ['completion', 'tools'] });
  const picture = { mediaType: 'image/png', bytes: Buffer.from('photo') };
  await harness.send('Look', (message) => addPicture(harness.db, { message }, picture));
  expect(harness.last()).toMatchObject({ pictures: [], turns: [{ text: expect.stringContaining('left out') }] });
});

test.each(['error', 'close', 'drop'])(
  'after a stream that ends in "%s", only the whole reply counts',
  async (fault) => {
    const harness = await openOllama();
    harness.strict.next({ text: 'Lost', calls: [bash('lost')], fault }, runs('kept'));
    await harness.send('Go');
    expect([harness.ran, harness.shown('assistant'), harness.waits.length]).toEqual([['kept'], ['Done.'], 1]);
  },
);

test.each([
  [{ status: 404, message: "model 'qwen3' not found" }, /does not know qwen3 \(404: model 'qwen3' not found\)/],
  [{ status: 400, message: 'qwen3 does not support tools' }, /cannot call tools/],
  [{ status: 307, message: '', headers: { location: '/elsewhere' } }, /redirects/],
])('%j is explained, and not tried again', async (answer, words) => {
  const harness = await openOllama();
  harness.strict.next(answer);
  await expect(harness.send('Go')).rejects.toThrow(words);
  expect(harness.strict.requests).toHaveLength(1);
});

test('Stop hangs up while the model is still loading', async () => {
  const harness = await openOllama();
  let closed: Promise<unknown>;
  await serveChat(harness, ({ response }) => {
    closed = once(response, 'close');
    harness.abort();
  });
  await expect(harness.send('Go')).rejects.toThrow('Stopped');
  await closed;
});

test.each([
  [`${JSON.stringify({ message: { content: 'la '.repeat(20_000) } })}\n`, 'longer than 2 MB'],
  ['la '.repeat(20_000), 'one event'],
  [`${JSON.stringify({ padding: 'la '.repeat(20_000) })}\n`, 'larger than 64 MB'],
  ['\n'.repeat(100), 'keep-alive'],
])('endless reply %# is cut off', async (text, words) => {
  const harness = await openOllama();
  let closed: Promise<unknown>;
  await serveChat(harness, async ({ response }) => {
    closed = once(response, 'close');
    while (!response.destroyed) if (!response.write(text)) await Promise.race([once(response, 'drain'), closed]);
  });
  await expect(harness.send('Go')).rejects.toMatchObject({
    code: 'reply_too_large',
    message: expect.stringContaining(words),
  });
  await closed;
});
