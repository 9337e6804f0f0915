import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../../../../protocol/failure.ts';
import { describeSearchService, type SearchService } from '../../../../protocol/search-services.ts';
import { escapeProse } from '../../../../protocol/text/hidden-characters.ts';
import { parseJson } from '../../../base/json.ts';
import { parseHttpUrl } from '../../../base/urls.ts';
import { assertProxyUsable } from '../../../network/settings/host-proxy.ts';
import { MB } from '../../../store/disk-space.ts';
import { describeRootCause } from '../../llm/providers/errors.ts';
import { createSizeCheck, ResponseLimitError, withChunkCheck } from '../../llm/providers/response-limits.ts';
import { MAX_RESULTS, type RefusalCause, SEARCH_FORMATS, type SearchResult } from './formats.ts';

const DEADLINE_MS = 30_000;
const MAX_ANSWER_BYTES = 4 * MB;
/** The cheapest plans allow one search a second, and a model often asks for several in a row. */
const RATE_LIMIT_PAUSE_MS = 1100;
/** In characters. Ten results of this size fit into one tool result. */
const MAX_LENGTHS = { title: 200, url: 1500, excerpt: 1000, cause: 300 };

const REFUSALS: Record<RefusalCause, [what: string, advice: string]> = {
  key: ['rejected the key', 'Enter the right key under Settings → Web search.'],
  quota: ['says that the quota is spent', 'Raise it with the service, or choose another service.'],
  rate: ['is getting too many searches', 'Wait a little.'],
  'json-off': ['does not allow answers in JSON', 'Add "json" to search.formats in its settings.yml, and restart it.'],
  limiter: [
    'took the search for a robot',
    'Add this computer to pass_ip in its limiter.toml, or turn its limiter off.',
  ],
  other: ['refused the search', 'Check its address, or try again later.'],
};

export interface SearchRequest {
  service: SearchService;
  /** This is empty for a service that needs none. */
  key: string;
  query: string;
  signal: AbortSignal;
  /** Tests shorten the deadline. */
  deadlineMs?: number;
}

function fail({ service }: SearchRequest, problem: string): Failure {
  return new Failure('search_failed', `${describeSearchService(service)} ${problem}`);
}

/** Makes one short line of a service's text. A service may repeat the key, which must reach no model and no log. */
function toSafeLine({ key }: SearchRequest, text: string, maxLength: number): string {
  const line = (key ? text.replaceAll(key, '[the key]') : text).replace(/\s+/g, ' ').trim();
  const escaped = escapeProse(line.slice(0, maxLength + 1));
  return escaped.length > maxLength ? `${escaped.slice(0, maxLength).toWellFormed()}…` : escaped;
}

function describeNoAnswer(request: SearchRequest, error: unknown): string {
  const cause = toSafeLine(request, describeRootCause(error), MAX_LENGTHS.cause);
  if (error instanceof ResponseLimitError) return `cannot be used: ${cause}.`;
  return /certificate/i.test(cause)
    ? `has a certificate that is not trusted (${cause}). Add its authority to this computer's certificates or name it in NODE_EXTRA_CA_CERTS, and restart Guesthouse.`
    : `could not be reached (${cause}).`;
}

async function send(request: SearchRequest): Promise<{ response: Response; text: string }> {
  const { service, key, query, signal, deadlineMs = DEADLINE_MS } = request;
  const { path, headers, body } = SEARCH_FORMATS[service.kind].buildRequest(query, key);
  const deadline = AbortSignal.timeout(deadlineMs);
  try {
    assertProxyUsable(service.url);
    const response = await fetch(service.url + path, {
      method: body === undefined ? 'GET' : 'POST',
      headers: { accept: 'application/json', ...headers },
      body,
      // Following a redirect would carry the query and the key to a host that the user did not choose.
      redirect: 'manual',
      signal: AbortSignal.any([signal, deadline]),
    });
    return { response, text: await withChunkCheck(response, createSizeCheck(MAX_ANSWER_BYTES, 'its answer')).text() };
  } catch (error) {
    signal.throwIfAborted();
    throw fail(
      request,
      deadline.aborted ? `did not answer within ${deadlineMs / 1000} seconds.` : describeNoAnswer(request, error),
    );
  }
}

function readResults(request: SearchRequest, text: string): SearchResult[] {
  const answer = parseJson(text, SEARCH_FORMATS[request.service.kind].answer);
  if (!answer) throw fail(request, 'answered with something other than search results. Check its address.');
  if (answer.results.length === 0 && answer.failedEngines?.length) {
    const engines = toSafeLine(request, answer.failedEngines.join('; '), MAX_LENGTHS.cause);
    throw fail(request, `found nothing, and these of its engines failed: ${engines}.`);
  }
  return answer.results
    .filter(({ url }) => url.length <= MAX_LENGTHS.url && parseHttpUrl(url))
    .slice(0, MAX_RESULTS)
    .map(({ title, url, excerpt }) => ({
      title: toSafeLine(request, title, MAX_LENGTHS.title),
      url: toSafeLine(request, url, MAX_LENGTHS.url),
      excerpt: toSafeLine(request, excerpt, MAX_LENGTHS.excerpt),
    }));
}

/** Makes one search from this computer. Unless it is aborted, it fails with `search_failed` and the cause. */
export async function requestSearch(request: SearchRequest, mayRetry = true): Promise<SearchResult[]> {
  const { response, text } = await send(request);
  const { status } = response;
  if (response.ok) return readResults(request, text);
  if (status >= 300 && status < 400) {
    const target = toSafeLine(request, response.headers.get('location')?.split('?')[0] ?? 'nowhere', MAX_LENGTHS.cause);
    throw fail(request, `redirects to ${target}, and redirects are not followed.`);
  }
  const { cause, said } = SEARCH_FORMATS[request.service.kind].readRefusal(status, text);
  if (cause === 'rate' && mayRetry) {
    await sleep(RATE_LIMIT_PAUSE_MS, undefined, { signal: request.signal });
    return requestSearch(request, false);
  }
  const [what, advice] = REFUSALS[cause];
  throw fail(
    request,
    `${what} (${status}${said ? `: ${toSafeLine(request, said, MAX_LENGTHS.cause)}` : ''}). ${advice}`,
  );
}
