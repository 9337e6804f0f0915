import type { ModelMessage, SystemModelMessage, ToolSet, wrapLanguageModel } from 'ai';
import type { ListedModel, ModelVariable } from '../../../protocol/models.ts';
import type { Picture } from '../../store/tables/pictures.ts';

/** An address, with the key that may be sent there. */
export interface Endpoint {
  url: string;
  key: string | null;
  /** Where else than in the settings a key can be given. */
  keyVariable?: string;
}

/** What the SDK is asked to send. */
export interface Prompt {
  instructions: SystemModelMessage;
  messages: ModelMessage[];
  /** Without `execute`: the SDK only ever proposes. */
  tools: ToolSet;
  providerOptions?: SystemModelMessage['providerOptions'];
  maxOutputTokens?: number;
}

/** A model that is ready to be asked. */
export interface Connection extends Endpoint {
  client: Parameters<typeof wrapLanguageModel>[0]['model'];
  /** In tokens, where the provider tells. */
  context: number | null;
  pictures: { inResults: boolean; types: readonly Picture['mediaType'][] };
  /** How long the server may stay silent, where that is longer than usual. */
  stallMs?: number;
  /** Adds what is special to the provider. `thread` is the same for requests that share a beginning. */
  shape?(prompt: Prompt, thread: string): Prompt;
}

export interface Connecting {
  name: string;
  /** Empty for a provider without `address`. */
  endpoint: Endpoint;
  /** The server has refused an option that a request can do without. */
  plain: boolean;
  signal: AbortSignal;
  /** Tells the user what takes so long. */
  progress(text: string): void;
}

/** One row of the table of providers. */
export interface ProviderEntry {
  label: string;
  /** How the user says where it is. Absent for one that the engine runs by itself. */
  address?: {
    /** With a usual address, the provider needs a key. */
    usual: string | null;
    /** The last part of the path, which is added where the user leaves it out. */
    version?: string;
    urlVariable: ModelVariable;
    keyVariable: ModelVariable;
  };
  list(endpoint: Endpoint, signal: AbortSignal): Promise<ListedModel[]>;
  /** Called before every request, so it must be quick from the second time on. */
  connect(connecting: Connecting): Promise<Connection>;
}

export const ALL_PICTURES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const;
