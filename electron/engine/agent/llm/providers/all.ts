import type { Provider } from '../../../../protocol/models.ts';
import { anthropic } from './anthropic.ts';
import { compatible } from './compatible.ts';
import { google } from './google.ts';
import { openai } from './openai.ts';
import type { ProviderEntry } from './provider.ts';
import { runsHere } from './runs-here.ts';

export type ProviderTable = Partial<Record<Provider, ProviderEntry>>;

/** The providers that are reached by URL. The local provider needs parts of the engine, and is passed to `Models`. */
export const PROVIDERS: ProviderTable = { anthropic, openai, google, compatible: { ...compatible, runsHere } };
