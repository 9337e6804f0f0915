import { createServer } from 'node:http';
import { listenOnLoopback } from './http.ts';

export const SEARCH_KEY = 'search-key-9d27';

const json = (status, value) => ({ status, type: 'application/json', body: JSON.stringify(value) });
const page = (status, text) => ({ status, type: 'text/html', body: `<!doctype html><title>${text}</title>` });

// Each of these takes a request and the mock's state, and answers as the service does. Their faults are named in `state.fault`.

function searxng({ url }, { fault, results }) {
  if (url.pathname !== '/search') return page(404, 'Page not found');
  if (fault === 'rate') return { status: 429, type: 'text/html', body: 'Too Many Requests' };
  if (url.searchParams.get('format') !== 'json') return page(200, 'SearXNG');
  if (fault === 'json-off') return page(403, '403 Forbidden');
  const query = url.searchParams.get('q');
  if (!query) return json(400, { error: 'No query' });
  return json(200, {
    query,
    results: results.map(({ title, url, text }) => ({ title, url, content: text, engine: 'mock' })),
    ...{ answers: [], corrections: [], infoboxes: [], suggestions: [] },
    unresponsive_engines: fault === 'engines' ? [['mock', 'Suspended: CAPTCHA']] : [],
  });
}

function brave({ method, url, headers }, { fault, results }) {
  const error = (status, code, detail) => json(status, { type: 'ErrorResponse', error: { status, code, detail } });
  if (method !== 'GET' || url.pathname !== '/res/v1/web/search') return page(404, 'Not Found');
  const {
    q = '',
    count = '20',
    text_decorations: marks,
    result_filter: filter,
    ...unknown
  } = Object.fromEntries(url.searchParams);
  const token = headers['x-subscription-token'];
  const isValid = token && q && q.length <= 400 && count >= 1 && count <= 20 && (filter ?? 'web') === 'web';
  if (!isValid || Object.keys(unknown).length > 0 || !['application/json', '*/*'].includes(headers.accept))
    return error(422, 'VALIDATION', 'Unable to validate request parameter(s)');
  if (token !== SEARCH_KEY)
    return error(422, 'SUBSCRIPTION_TOKEN_INVALID', 'The provided subscription token is invalid.');
  if (fault === 'quota') return error(429, 'QUOTA_LIMITED', 'Request quota limit exceeded for plan.');
  if (fault === 'rate') return error(429, 'RATE_LIMITED', 'Request rate limit exceeded for plan.');
  const found = results.slice(0, count).map(({ title, url, text }) => ({
    title,
    url,
    description: marks === 'false' ? text : `<strong>${text}</strong>`,
  }));
  return json(200, {
    type: 'search',
    query: { original: q },
    ...(found.length > 0 && { web: { type: 'search', results: found } }),
  });
}

function tavily({ method, url, headers, body }, { fault, results }) {
  const error = (status, text) => json(status, { detail: { error: text } });
  if (method !== 'POST' || url.pathname !== '/search') return json(404, { detail: 'Not Found' });
  if (headers.authorization !== `Bearer ${SEARCH_KEY}`) return error(401, 'Unauthorized: missing or invalid API key.');
  if (headers['content-type'] !== 'application/json') return error(400, 'The body must be JSON.');
  const { query = '', max_results: count = 5, search_depth: depth = 'basic', ...unknown } = JSON.parse(body);
  if (
    !query ||
    query.length > 400 ||
    count > 20 ||
    !['basic', 'advanced'].includes(depth) ||
    Object.keys(unknown).length > 0
  )
    return error(400, 'The request is not valid.');
  if (fault === 'quota') return error(432, "This request exceeds your plan's set usage limit.");
  if (fault === 'rate') return error(429, 'Too many requests.');
  return json(200, {
    query,
    results: results.slice(0, count).map(({ title, url, text }) => ({ title, url, content: text, score: 0.5 })),
  });
}

/** Starts one search service on loopback. Set `results` or `fault`, or `intercept` to answer the next request by hand. */
export async function startSearchService(kind) {
  const mock = {
    url: '',
    results: [{ title: 'VAT rates', url: 'https://tax.test/vat', text: 'The standard rate is 21%.' }],
    fault: null,
    intercept: null,
    requests: [],
    /** The queries so far. */
    queries: () => mock.requests.map(({ url, body }) => url.searchParams.get('q') ?? JSON.parse(body).query),
    async handle(incoming, response) {
      const { method, headers } = incoming;
      const body = Buffer.concat(await incoming.toArray()).toString();
      const request = { method, headers, body, url: new URL(incoming.url, mock.url) };
      mock.requests.push(request);
      const { intercept } = mock;
      mock.intercept = null;
      if (intercept) return intercept(response);
      const answer = { searxng, brave, tavily }[kind](request, mock);
      response.writeHead(answer.status, { 'content-type': answer.type }).end(answer.body);
    },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
  const server = createServer(mock.handle);
  mock.url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  return mock;
}
