import type { Provider } from '../../../protocol/models.ts';
import { anthropic } from './anthropic.ts';
import { compatible } from './compatible.ts';
import { google } from './google.ts';
import { openai } from './openai.ts';
import type { ProviderEntry } from './provider.ts';

export type ProviderTable = Partial<Record<Provider, ProviderEntry>>;

/** Those that are reached at an address. One that needs parts of the engine is added where `Models` is made. */
export const PROVIDERS: ProviderTable = { anthropic, openai, google, compatible };
