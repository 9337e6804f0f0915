import * as z from 'zod';
import { accepts, Empty, Text } from './define-method.ts';
import { SearchKind, type SearchService } from './search-services.ts';

export interface SearchSettings {
  service: SearchService | null;
}

/** These methods choose the service for web searches. None of them returns its key. */
export const webSearchMethods = {
  'search/read': accepts(Empty).returns<SearchSettings>(),
  /** Tries the service with one search, and saves it only if that works. Without `url`, its usual address is used. */
  'search/save': accepts(
    z.object({ kind: SearchKind, url: Text.optional(), key: Text.optional() }),
  ).returns<SearchSettings>(),
  /** Forgets the service and its key. */
  'search/remove': accepts(Empty).returns<SearchSettings>(),
};
