import type { WireFormat } from '../../../../protocol/agents.ts';

/** A request for the provider. `compact` is OpenAI's summary of a conversation, which is billed like a reply. */
export interface ModelEndpoint {
  kind: 'generate' | 'compact' | 'count';
  format: WireFormat;
  /** Returns the path and query below the provider's URL. Nothing that the sandbox sent is part of it. */
  getPath(model: string): string;
}

/** A request that the relay answers itself: the list of models, or one entry of it. */
export interface ListingEndpoint {
  kind: 'list' | 'describe';
}

function fixed(kind: ModelEndpoint['kind'], format: WireFormat, path: string): [string, ModelEndpoint] {
  return [`/v1${path}`, { kind, format, getPath: () => path }];
}

const FIXED_PATHS = new Map([
  fixed('generate', 'messages', '/messages'),
  fixed('count', 'messages', '/messages/count_tokens'),
  fixed('generate', 'responses', '/responses'),
  fixed('compact', 'responses', '/responses/compact'),
  fixed('count', 'responses', '/responses/input_tokens'),
  fixed('generate', 'chat', '/chat/completions'),
]);
const GEMINI_PATH = /^\/v1(?:beta)?\/models\/[\w.%-]+:(generateContent|streamGenerateContent|countTokens)$/;
const LISTING_PATH = /^\/v1(?:beta)?\/models(\/.+)?$/;

export function toGeminiName(model: string): string {
  return `models/${encodeURIComponent(model.replace(/^models\//, ''))}`;
}

/** Returns what a request asks for, or null if the relay does not serve it. */
export function findEndpoint(method: string, target: string): ModelEndpoint | ListingEndpoint | null {
  const [path = '', query] = target.split('?', 2);
  if (method === 'GET') {
    const listing = LISTING_PATH.exec(path);
    return listing && { kind: listing[1] ? 'describe' : 'list' };
  }
  if (method !== 'POST') return null;
  const verb = GEMINI_PATH.exec(path)?.[1];
  if (!verb) return FIXED_PATHS.get(path) ?? null;
  const asEvents = new URLSearchParams(query).get('alt') === 'sse' ? '?alt=sse' : '';
  return {
    kind: verb === 'countTokens' ? 'count' : 'generate',
    format: 'gemini',
    getPath: (model) => `/${toGeminiName(model)}:${verb}${asEvents}`,
  };
}
