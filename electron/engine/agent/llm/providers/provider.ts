import type { ModelMessage, SystemModelMessage, ToolSet, wrapLanguageModel } from 'ai';
import type { ListedModel, ModelVariable } from '../../../../protocol/models.ts';
import type { Picture } from '../../../store/tables/pictures.ts';

/** A URL, with the key that may be sent there. */
export interface Endpoint {
  url: string;
  key: string | null;
  /** The environment variable that can also supply the key, for error messages. */
  keyVariable?: string;
  /** The Anthropic workspace that requests act in. Only a key that belongs to no single workspace needs one. */
  workspace?: string;
}

/** What the SDK is asked to send. */
export interface Prompt {
  instructions: SystemModelMessage;
  messages: ModelMessage[];
  /** The tools have no `execute`, so the SDK never runs a call. */
  tools: ToolSet;
  providerOptions?: SystemModelMessage['providerOptions'];
  maxOutputTokens?: number;
}

/** A request whose body is already in one of the provider's formats. */
export interface WireRequest {
  headers: Record<string, string>;
  body: string;
  signal: AbortSignal;
}

/** A model that is ready for requests. */
export interface ModelConnection extends Endpoint {
  client: Parameters<typeof wrapLanguageModel>[0]['model'];
  /** The context size in tokens, if the provider reports it. */
  context: number | null;
  /** `most` is how many pictures one request may hold, if that is fewer than the default. */
  pictures: { inResults: boolean; types: readonly Picture['mediaType'][]; most?: number };
  /** The model sometimes ends a reply without any content, and answers when it is asked again. */
  hasEmptyReplies?: boolean;
  /** What the model is told before it is asked again, where the same request would get the same empty reply. */
  emptyReplyNote?: string;
  /** How long the server may stay silent, if that is longer than the default. */
  stallMs?: number;
  /** Resolves if the server still answers at all. Only a server with a longer `stallMs` has this. */
  checkAlive?(signal: AbortSignal): Promise<unknown>;
  /** Posts a request to a path below the provider's URL. Only a server that `modelFetch` does not suit has this. */
  post?(path: string, request: WireRequest): Promise<Response>;
  /**
   * Returns the size in tokens beyond which the server drops a part of a posted request without an error. Only a server
   * that does so has this. It throws if the size is less than `needed`.
   */
  findSilentLimit?(needed: number, signal: AbortSignal): Promise<number>;
  /**
   * Adds the provider's own options. `thread` is the same for requests that share a prefix, and serves as a cache key.
   */
  addProviderOptions?(prompt: Prompt, thread: string): Prompt;
}

export interface ConnectOptions {
  name: string;
  /** The endpoint is empty for a provider without `address`. */
  endpoint: Endpoint;
  /** Leave out the optional request fields, because the server has refused one. */
  omitOptions: boolean;
  /** Leave out Anthropic's block binding, because a gateway has refused it. */
  omitBinding?: boolean;
  /** The context sizes that the user has set and that a refusal has shown, for a server that is told which to use. */
  contextLimits?: { chosen?: number; learned?: number };
  signal: AbortSignal;
  /** Tells the user what is taking so long. */
  progress(text: string): void;
}

/** What each provider implements. */
export interface ProviderEntry {
  label: string;
  /** How the user configures the provider's URL. It is absent for a provider that the engine runs itself. */
  address?: {
    /** The default URL. A provider that has one needs a key. */
    defaultUrl: string | null;
    /** The API version at the end of the path, which is added if the user leaves it out. */
    version?: string;
    urlVariable: ModelVariable;
    keyVariable: ModelVariable;
  };
  list(endpoint: Endpoint, signal: AbortSignal): Promise<ListedModel[]>;
  /** This is called before every request, so it must be fast from the second time on. */
  connect(connecting: ConnectOptions): Promise<ModelConnection>;
  /** Whether a server at this URL runs the model on this computer, where it costs nothing. */
  runsHere?(name: string, url: string, signal: AbortSignal): Promise<boolean>;
}

export const ALL_PICTURE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const;
