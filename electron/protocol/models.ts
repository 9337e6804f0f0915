import * as z from 'zod';
import { accepts, Empty, Text } from './define-method.ts';
import { type Effort, EffortChoice, type EffortInForce } from './effort.ts';
import { type ModelPrice, Price, type UserPrice } from './prices.ts';
import { Id } from './task.ts';
import { LimitChoices, type LimitsInForce } from './usage.ts';

export const Provider = z.enum(['anthropic', 'openai', 'google', 'compatible', 'local']);
export type Provider = z.infer<typeof Provider>;

/** A client passes these environment variables to the engine, for the turns that it starts. */
export const MODEL_VARIABLES = [
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_BASE_URL',
  'ANTHROPIC_WORKSPACE_ID',
  'OPENAI_API_KEY',
  'OPENAI_BASE_URL',
  'GEMINI_API_KEY',
  'GOOGLE_GEMINI_BASE_URL',
  'GUESTHOUSE_MODEL_URL',
  'GUESTHOUSE_MODEL_KEY',
  'GUESTHOUSE_MODEL_PORTS',
] as const;
export type ModelVariable = (typeof MODEL_VARIABLES)[number];

export const DEFAULT_PROVIDER_URLS = {
  anthropic: 'https://api.anthropic.com/v1',
  openai: 'https://api.openai.com/v1',
  google: 'https://generativelanguage.googleapis.com/v1beta',
  compatible: null,
  local: null,
} as const satisfies Record<Provider, string | null>;

/** These environment variables set each provider's address. */
export const URL_VARIABLES = {
  anthropic: 'ANTHROPIC_BASE_URL',
  openai: 'OPENAI_BASE_URL',
  google: 'GOOGLE_GEMINI_BASE_URL',
  compatible: 'GUESTHOUSE_MODEL_URL',
} as const satisfies Partial<Record<Provider, ModelVariable>>;

export const ModelVariables = z.partialRecord(z.enum(MODEL_VARIABLES), z.string().max(8192));
export type ModelVariables = z.infer<typeof ModelVariables>;

export function pickModelVariables(env: Readonly<Record<string, string | undefined>>): ModelVariables {
  const variables: ModelVariables = {};
  for (const name of MODEL_VARIABLES) if (env[name]) variables[name] = env[name];
  return variables;
}

/** Returns the name in `provider/name`. The name may contain slashes of its own. */
export function getModelName(model: string): string {
  return model.slice(model.indexOf('/') + 1);
}

export function getProvider(model: string | null): Provider | undefined {
  return Provider.options.find((provider) => model?.startsWith(`${provider}/`));
}

/** The sizes are in tokens. */
export const CONTEXT_SIZES = { least: 2048, assumed: 128_000, most: 100_000_000 } as const;

/** A model server is a named address that speaks one provider's format, with a key of its own. */
export interface ModelServer {
  name: string;
  provider: Provider;
  url: string;
  key: 'stored' | 'environment' | 'none';
  /** Requests to an Anthropic server act in this workspace. */
  workspace?: string;
  /** This model, as `provider/name`, was last chosen on the server. */
  model: string | null;
  /** New tasks with a model of this provider get this server. */
  isDefault: boolean;
  /** This counts the tasks that use the server, apart from those in the trash. */
  tasks: number;
}

/** The settings say only whether there is a key, since the engine never gives keys out. */
export interface ModelSettings {
  /** New tasks get this model, written as `provider/name`. */
  model: string | null;
  servers: ModelServer[];
  /** This describes each provider's default server. `url` is null for the provider's own address. */
  providers: Record<Provider, { url: string | null; key: 'stored' | 'environment' | 'none' }>;
  /** These addresses come from the client's variables. New tasks get them in place of a different stored address. */
  overrides: Partial<Record<Provider, { variable: string; url: string }>>;
  /** The user has set these context sizes, by `provider/name`. */
  contexts: Record<string, number>;
  prices: UserPrice[];
  /** This is the reasoning effort of tasks that have none of their own. */
  effort: Effort;
  /** These limits hold for tasks that have none of their own. */
  limits: LimitsInForce;
  /** This sentence says where stored keys are kept. */
  keyStorage: string;
}

export interface ListedModel {
  name: string;
  context: number | null;
}

export interface FoundServer {
  product: string;
  url: string;
  needsKey: boolean;
  models: ListedModel[];
}

/**
 * This picks a stored server by name, or an address. Giving neither picks the default server, and an empty address
 * picks the provider's own.
 */
export const ServerChoice = z.object({ server: Text.optional(), url: Text.optional() });
export type ServerChoice = z.infer<typeof ServerChoice>;

/** Without `key`, the stored key is used. An empty key means that none is sent. `workspace` is Anthropic's. */
export const ProviderAccess = ServerChoice.extend({
  provider: Provider,
  key: Text.optional(),
  workspace: Text.optional(),
});
export type ProviderAccess = z.infer<typeof ProviderAccess>;

export const modelMethods = {
  'model/read': accepts(Empty).returns<ModelSettings>(),
  /**
   * Makes this the model and the server of new tasks, without testing it. An unknown address is stored as a new server,
   * named `server` if that is given. A null `context` clears the size that was set.
   */
  'model/save': accepts(
    ProviderAccess.extend({ name: Text, context: z.int().min(CONTEXT_SIZES.least).max(CONTEXT_SIZES.most).nullish() }),
  ).returns<ModelSettings>(),
  /** Deletes the stored key of one server, or the keys of all of a provider's servers. */
  'model/forget': accepts(z.object({ provider: Provider, server: Text.optional() })).returns<ModelSettings>(),
  /** Stores a server without testing it, and changes nothing for new tasks. */
  'modelServer/add': accepts(ProviderAccess.extend({ server: Text })).returns<ModelSettings>(),
  /** Changing the address deletes the key, and the server's tasks do not follow to the new address. */
  'modelServer/edit': accepts(
    z.object({
      server: Text,
      name: Text.optional(),
      url: Text.optional(),
      key: Text.optional(),
      workspace: Text.optional(),
    }),
  ).returns<ModelSettings>(),
  /** Deletes a server and its key. Its tasks send nothing until they are moved to another. */
  'modelServer/remove': accepts(z.object({ server: Text })).returns<ModelSettings>(),
  /** Asks the provider for its models, and stores nothing. */
  'model/list': accepts(ProviderAccess).returns<ListedModel[]>(),
  /**
   * Makes one small request, and fails with the cause if that fails. It stores nothing. `context` is null if the
   * provider reports none.
   */
  'model/test': accepts(ProviderAccess.extend({ name: Text })).returns<ListedModel>(),
  /** Looks for model servers on this computer, at GUESTHOUSE_MODEL_PORTS or else at their default ports. */
  'model/find': accepts(Empty).returns<{ ports: number[]; servers: FoundServer[] }>(),
  /**
   * Changes a task's limits or, without `task`, those of all tasks that have none of their own. Returns the limits in
   * force.
   */
  'model/limit': accepts(LimitChoices.partial().extend({ task: Id.optional() })).returns<LimitsInForce>(),
  /** Changes a task's reasoning effort or, without `task`, that of all tasks that have none of their own. */
  'model/effort': accepts(z.object({ task: Id.optional(), effort: EffortChoice.optional() })).returns<EffortInForce>(),
  /** Returns a model's price at one address. `price` first sets the user's own price there, or clears it if null. */
  'model/price': accepts(ServerChoice.extend({ provider: Provider, name: Text, price: Price.nullish() })).returns<
    ModelPrice & { model: string; url: string | null }
  >(),
};
