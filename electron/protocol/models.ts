import * as z from 'zod';
import { method, None, Text } from './method.ts';
import { Id } from './task.ts';
import { LimitChoices, LimitsInForce } from './usage.ts';

export const Provider = z.enum(['anthropic', 'openai', 'google', 'compatible', 'local']);
export type Provider = z.infer<typeof Provider>;

/** The variables that a client hands to the engine for the turns that it starts. */
export const MODEL_VARIABLES = [
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_BASE_URL',
  'OPENAI_API_KEY',
  'OPENAI_BASE_URL',
  'GEMINI_API_KEY',
  'GOOGLE_GEMINI_BASE_URL',
  'GUESTHOUSE_MODEL_URL',
  'GUESTHOUSE_MODEL_KEY',
  'GUESTHOUSE_MODEL_PORTS',
] as const;
export type ModelVariable = (typeof MODEL_VARIABLES)[number];

/** The providers' own addresses. */
export const USUAL_URLS = {
  anthropic: 'https://api.anthropic.com/v1',
  openai: 'https://api.openai.com/v1',
  google: 'https://generativelanguage.googleapis.com/v1beta',
  compatible: null,
  local: null,
} as const satisfies Record<Provider, string | null>;

/** The variable that holds each provider's address. */
export const URL_VARIABLES = {
  anthropic: 'ANTHROPIC_BASE_URL',
  openai: 'OPENAI_BASE_URL',
  google: 'GOOGLE_GEMINI_BASE_URL',
  compatible: 'GUESTHOUSE_MODEL_URL',
} as const satisfies Partial<Record<Provider, ModelVariable>>;

export const ModelVariables = z.partialRecord(z.enum(MODEL_VARIABLES), z.string().max(8192));
export type ModelVariables = z.infer<typeof ModelVariables>;

export function modelVariablesIn(env: Readonly<Record<string, string | undefined>>): ModelVariables {
  const variables: ModelVariables = {};
  for (const name of MODEL_VARIABLES) if (env[name]) variables[name] = env[name];
  return variables;
}

/** The name in `provider/name`, which may hold slashes of its own. */
export function modelName(model: string): string {
  return model.slice(model.indexOf('/') + 1);
}

export function providerOf(model: string | null): Provider | undefined {
  return Provider.options.find((provider) => model?.startsWith(`${provider}/`));
}

/** In tokens. */
export const CONTEXT_SIZES = { least: 2048, assumed: 128_000, most: 100_000_000 } as const;

/** A named address of one provider's format, with a key of its own. */
export const ModelServer = z.object({
  name: z.string(),
  provider: Provider,
  url: z.string(),
  key: z.enum(['stored', 'environment', 'none']),
  /** The model that was last chosen on it, as `provider/name`. */
  model: z.string().nullable(),
  /** New tasks with a model of its provider get this server. */
  isDefault: z.boolean(),
  /** How many tasks have it, those in the trash aside. */
  tasks: z.number(),
});
export type ModelServer = z.infer<typeof ModelServer>;

/** Keys go into the engine and never come out. */
export const ModelSettings = z.object({
  /** The model of new tasks, as `provider/name`. */
  model: z.string().nullable(),
  servers: z.array(ModelServer),
  /** Of each provider's default server. `url` is null for the provider's usual address. */
  providers: z.record(
    Provider,
    z.object({ url: z.string().nullable(), key: z.enum(['stored', 'environment', 'none']) }),
  ),
  /** Addresses from the client's variables, which new tasks get in place of a different stored one. */
  overrides: z.partialRecord(Provider, z.object({ variable: z.string(), url: z.string() })),
  /** The context sizes that the user has set, by `provider/name`. */
  contexts: z.record(z.string(), z.number()),
  /** Of tasks that have none of their own. */
  limits: LimitsInForce,
  /** Where stored keys are kept, as a sentence. */
  keyStorage: z.string(),
});
export type ModelSettings = z.infer<typeof ModelSettings>;

export const ListedModel = z.object({ name: z.string(), context: z.number().nullable() });
export type ListedModel = z.infer<typeof ListedModel>;

export const FoundServer = z.object({
  product: z.string(),
  url: z.string(),
  needsKey: z.boolean(),
  models: z.array(ListedModel),
});
export type FoundServer = z.infer<typeof FoundServer>;

/** A stored server by its name, or an address. With neither, the default is meant. An empty address is the usual one. */
export const ServerChoice = z.object({ server: Text.optional(), url: Text.optional() });
export type ServerChoice = z.infer<typeof ServerChoice>;

/** An absent key stands for the stored one, and an empty one for none. */
export const Access = ServerChoice.extend({ provider: Provider, key: Text.optional() });
export type Access = z.infer<typeof Access>;

export const modelMethods = {
  'model/read': method(None, ModelSettings),
  /**
   * Makes this the model and the server of new tasks, untested. An address that no server has adds one, named `server`
   * if that is given. A null `context` forgets the size that was set.
   */
  'model/save': method(
    Access.extend({ name: Text, context: z.int().min(CONTEXT_SIZES.least).max(CONTEXT_SIZES.most).nullish() }),
    ModelSettings,
  ),
  /** Forgets the stored key of one server, or those of all of a provider's. */
  'model/forget': method(z.object({ provider: Provider, server: Text.optional() }), ModelSettings),
  /** Stores a server, untested, and changes nothing for new tasks. */
  'modelServer/add': method(Access.extend({ server: Text }), ModelSettings),
  /** Another address forgets the key, and the server's tasks do not follow it. */
  'modelServer/edit': method(
    z.object({ server: Text, name: Text.optional(), url: Text.optional(), key: Text.optional() }),
    ModelSettings,
  ),
  /** Forgets it and its key. Its tasks send nothing until they are moved. */
  'modelServer/remove': method(z.object({ server: Text }), ModelSettings),
  /** Asks the provider, and stores nothing. */
  'model/list': method(Access, z.array(ListedModel)),
  /** Makes one small request, and fails with its cause. Stores nothing. `context` is null where the provider does not tell. */
  'model/test': method(Access.extend({ name: Text }), ListedModel),
  /** Looks for model servers on this computer: at GUESTHOUSE_MODEL_PORTS, or else at their usual ports. */
  'model/find': method(None, z.object({ ports: z.array(z.number()), servers: z.array(FoundServer) })),
  /** Changes the limits of a task, or with no task those of all that have none of their own. Returns those in force. */
  'model/limit': method(LimitChoices.partial().extend({ task: Id.optional() }), LimitsInForce),
};
