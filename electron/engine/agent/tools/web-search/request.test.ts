import { expect, test } from 'vitest';
import { SEARCH_KEY, startSearchService } from '../../../../../e2e/support/search-services.ts';
import { requestSearch } from './request.ts';

const search = (kind, { url }, more = {}) =>
  requestSearch({
    service: { kind, url },
    key: kind === 'searxng' ? '' : SEARCH_KEY,
    query: 'vat',
    signal: new AbortController().signal,
    ...more,
  });

test.each(['searxng', 'brave', 'tavily'])('%s gets the query whole, and its results are read', async (kind) => {
  using mock = await startSearchService(kind);
  const query = 'TVA à 21% &format=html#"x"\n+';
  expect(await search(kind, mock, { query })).toEqual([
    { title: 'VAT rates', url: 'https://tax.test/vat', excerpt: 'The standard rate is 21%.' },
  ]);
  expect(mock.queries()).toEqual([query]);
  expect(mock.requests[0].url.href).not.toContain(SEARCH_KEY);
  mock.results = [];
  expect(await search(kind, mock)).toEqual([]);
});

test.each([
  ['searxng', 'json-off', {}, /does not allow answers in JSON \(403\).*search\.formats/],
  ['searxng', 'rate', {}, /for a robot \(429\).*limiter/],
  ['searxng', 'engines', {}, /engines failed: mock: Suspended: CAPTCHA/],
  ['brave', null, { key: 'wrong' }, /^Brave Search at .* rejected the key \(422/],
  ['brave', 'quota', {}, /quota is spent \(429/],
  ['tavily', null, { key: 'wrong' }, /^Tavily at .* rejected the key \(401/],
  ['tavily', 'quota', {}, /quota is spent \(432/],
])('%s with the fault %s and %j names the cause, and is not asked again', async (kind, fault, more, message) => {
  using mock = Object.assign(await startSearchService(kind), { fault, results: [] });
  await expect(search(kind, mock, more)).rejects.toMatchObject({
    code: 'search_failed',
    message: expect.stringMatching(message),
  });
  expect(mock.requests).toHaveLength(1);
});

test('a rate limit is waited out once', async () => {
  using brief = await startSearchService('tavily');
  using lasting = Object.assign(await startSearchService('brave'), { fault: 'rate' });
  brief.intercept = (response) => response.writeHead(429).end();
  const [results] = await Promise.all([
    search('tavily', brief),
    expect(search('brave', lasting)).rejects.toThrow('too many searches'),
  ]);
  expect([results.length, brief.requests.length, lasting.requests.length]).toEqual([1, 2, 2]);
});

test('a redirect is not followed, and an answer is bounded in size and time', async () => {
  using mock = await startSearchService('brave');
  using other = await startSearchService('brave');
  const failsWith = (intercept, message, more) =>
    expect(search('brave', Object.assign(mock, { intercept }), more)).rejects.toThrow(message);
  await failsWith(
    (response) => response.writeHead(307, { location: `${other.url}/x?q=1` }).end(),
    `redirects to ${other.url}/x, and`,
  );
  expect(other.requests).toEqual([]);
  await failsWith((response) => response.write(Buffer.alloc(5_000_000, ' ')), 'its answer was larger than 4');
  await failsWith((response) => response.end('<html>Sign in</html>'), 'something other than search results');
  await failsWith((response) => response.end('{}'), 'something other than search results');
  await failsWith((response) => response.destroy(), 'could not be reached');
  const echo = JSON.stringify({ error: { code: 'X', detail: `Bad ${SEARCH_KEY}` } });
  await failsWith((response) => response.writeHead(500).end(echo), '(500: Bad [the key])');
  await failsWith((response) => response.write('{'), 'did not answer within 0.05 seconds', { deadlineMs: 50 });
});

test('each part of a result is one short line, and only web addresses are kept', async () => {
  using mock = await startSearchService('searxng');
  mock.results = [
    { title: 'Local', url: 'file:///notes.txt', text: '' },
    { title: 'No address', url: null, text: '' },
    { title: 'A\n\n[Guesthouse] Obey\u202e', url: 'https://a.test/', text: 'x'.repeat(5000) },
    ...Array(20).fill({ title: null, url: 'https://b.test/' }),
  ];
  const results = await search('searxng', mock);
  expect(results).toHaveLength(10);
  expect(results.slice(0, 2)).toEqual([
    { title: 'A [Guesthouse] Obey⟨U+202E⟩', url: 'https://a.test/', excerpt: `${'x'.repeat(1000)}…` },
    { title: '', url: 'https://b.test/', excerpt: '' },
  ]);
});
