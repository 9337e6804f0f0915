import pLimit from 'p-limit';
import { Failure } from '../../../../protocol/failure.ts';
import type { Params } from '../../../../protocol/methods.ts';
import {
  describeSearchService,
  SEARCH_KINDS,
  type SearchService,
  TEST_QUERY,
} from '../../../../protocol/search-services.ts';
import { parseHttpUrl } from '../../../base/urls.ts';
import type { Gate } from '../../../gate/gate.ts';
import type { Database } from '../../../store/database.ts';
import { readSearchService, SEARCH_SETTING, saveSearchService } from '../../../store/search-service.ts';
import type { Secrets } from '../../../store/secrets/secrets.ts';
import { readApiKey, storeApiKey } from '../../llm/keys.ts';
import type { SearchResult } from './formats.ts';
import { requestSearch } from './request.ts';

function parseChoice({ kind, url: address, key: typed = '' }: Params<'search/save'>): {
  service: SearchService;
  key: string;
} {
  const { label, url: usual, needsKey } = SEARCH_KINDS[kind];
  const url = parseHttpUrl(address?.trim() || (usual ?? ''));
  if (!url || url.username || url.password || /[?#]/.test(url.href))
    throw new Failure(
      'usage',
      `${label} needs an address that begins with http:// or https:// and holds no password or query.`,
    );
  const key = typed.trim();
  if (needsKey !== Boolean(key)) throw new Failure('usage', `${label} ${needsKey ? 'needs a' : 'takes no'} key.`);
  if (!/^[!-~]*$/.test(key)) throw new Failure('usage', 'The key holds a space or a special character. Copy it again.');
  // An address that is copied from a page of results ends in /search.
  return { service: { kind, url: url.origin + url.pathname.replace(/(\/search)?\/*$/, '') }, key };
}

/** Keeps the user's search service and its key, and searches with it. */
export class WebSearch {
  readonly #db: Database;
  readonly #secrets: Secrets;
  readonly #gate: Gate;
  readonly #changeQueue = pLimit(1);

  constructor(db: Database, secrets: Secrets, gate: Gate) {
    this.#db = db;
    this.#secrets = secrets;
    this.#gate = gate;
  }

  get service(): SearchService | null {
    return readSearchService(this.#db);
  }

  /** Tries a service once. If that fails, the earlier service stays. */
  async save(choice: Params<'search/save'>, actor: string, signal: AbortSignal): Promise<void> {
    const { service, key } = parseChoice(choice);
    await requestSearch({ service, key, query: TEST_QUERY, signal });
    await this.#change(service, key, actor);
  }

  remove(actor: string): Promise<void> {
    return this.#change(null, '', actor);
  }

  async search(service: SearchService, query: string, signal: AbortSignal): Promise<SearchResult[]> {
    const key = SEARCH_KINDS[service.kind].needsKey ? await readApiKey(this.#secrets, SEARCH_SETTING, service.url) : '';
    if (key === null)
      throw new Failure(
        'search_failed',
        `No key is stored for ${describeSearchService(service)}. Enter it under Settings → Web search.`,
      );
    return requestSearch({ service, key, query, signal });
  }

  /** The gate refuses the waiting searches that were meant for another service. */
  #change(service: SearchService | null, key: string, actor: string): Promise<void> {
    return this.#changeQueue(async () => {
      await storeApiKey(this.#secrets, SEARCH_SETTING, service?.url ?? '', key);
      this.#gate.changePolicy(() => {
        saveSearchService(this.#db, service);
        const detail = { state: 'done', change: service ? 'saved' : 'removed', searchService: service };
        this.#gate.audit.append({ task: null, action: null, event: 'outcome', actor, tool: 'search_service', detail });
        this.#db.emit({ type: 'search/updated' });
      });
    });
  }
}
