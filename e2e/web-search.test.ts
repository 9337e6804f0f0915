import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { call, getMessageText } from './support/model.ts';
import { SEARCH_KEY, startSearchService } from './support/search-services.ts';
import { FENCE, startSuite } from './support/suite.ts';
import { filesIn } from './support/world.ts';

const search = (query) => call('web_search', { query });

test("a search asks, goes through the company's proxy to the chosen service alone, and shows nobody its key", async () => {
  await using suite = await startSuite();
  using brave = await startSearchService('brave');
  using searxng = await startSearchService('searxng');
  const { world, model } = suite;
  const proxy = await startCompanyProxy(join(world.base, 'company'), model.url, { 'api.test': brave.handle });
  onTestFinished(proxy.stop);
  Object.assign(world.env, proxy.env, { NODE_EXTRA_CA_CERTS: proxy.cert });
  const task = await suite.newTask(...FENCE, '--mode', 'auto');

  expect(await suite.turn(task, 'Look it up', search('vat'))).toEqual([expect.stringContaining('No search service')]);
  expect(getMessageText(model.requests[0].messages[0])).toContain('No search service');

  const saveBrave = async (input) =>
    JSON.parse(
      (await world.start(['web-search', 'use', 'brave', '--url', 'https://api.test', '--json'], { input }).done).stdout,
    );
  expect((await saveBrave('wrong')).error).toMatchObject({
    code: 'search_failed',
    message: expect.stringContaining('rejected the key'),
  });
  expect(await world.cli('web-search')).toEqual({ service: null });
  const service = { kind: 'brave', url: 'https://api.test' };
  expect(await saveBrave(SEARCH_KEY)).toEqual({ service });
  expect(proxy.seen).toContain('CONNECT api.test:443');

  expect(await suite.begin(task, 'Try again', search('vat rate'), search('vat rules'))).toBe('waiting');
  await world.crash();
  const [card] = await suite.cards(task);
  expect(card).toMatchObject({ arguments: { query: 'vat rate' }, searchService: service });
  expect(brave.queries()).toEqual(['weather', 'weather']);
  const { rules } = await world.cli('approve', card.id, '--always');
  expect(await suite.settled(task)).toBe('idle');
  expect(brave.queries().slice(2)).toEqual(['vat rate', 'vat rules']);
  expect(model.resultsAfter('Try again')[0]).toContain('1. VAT rates\n   https://tax.test/vat\n   The standard rate');
  expect(model.requests.at(-1).tools).toEqual(model.requests[0].tools);
  expect((await world.cli('audit', task, '--event', 'proposed')).at(-1).detail).toMatchObject({
    arguments: { query: 'vat rules' },
    searchService: service,
  });
  brave.fault = 'quota';
  expect(await suite.turn(task, 'And more', search('vat'))).toEqual([expect.stringContaining('quota is spent')]);
  const holders = () =>
    Object.entries(filesIn(world.home)).flatMap(([name, text]) => (text.includes(SEARCH_KEY) ? [name] : []));
  expect(holders()).toEqual(['secrets.json']);
  expect(JSON.stringify(model.requests)).not.toContain(SEARCH_KEY);

  // A card that named one service sends nothing to the next.
  await world.cli('rules', 'revoke', rules[0].id);
  expect(await suite.begin(task, 'One more', search('private'))).toBe('waiting');
  expect((await world.attempt('web-search', 'use', 'searxng')).status).toBe(2);
  expect((await world.cli('web-search', 'use', 'searxng', '--url', `${searxng.url}/search/`)).service.url).toBe(
    searxng.url,
  );
  expect(await suite.settled(task)).toBe('idle');
  expect(model.resultsAfter('One more')).toEqual([expect.stringContaining('was changed or removed')]);
  expect([searxng.queries(), holders()]).toEqual([['weather'], []]);
  expect(await world.cli('web-search', 'off')).toEqual({ service: null });
  expect(world.engineLog()).toBe('');
});
