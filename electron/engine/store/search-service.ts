import { SearchService } from '../../protocol/search-services.ts';
import { parseJson } from '../base/json.ts';
import type { Database } from './database.ts';

/** The name of the setting that holds the service as JSON, and of the secret that holds its key. */
export const SEARCH_SETTING = 'web search';

export function readSearchService(db: Database): SearchService | null {
  const text = db.getSetting(SEARCH_SETTING);
  return text === null ? null : parseJson(text, SearchService);
}

export function saveSearchService(db: Database, service: SearchService | null): void {
  if (service) db.saveSetting(SEARCH_SETTING, JSON.stringify(service));
  else db.deleteSetting(SEARCH_SETTING);
}
