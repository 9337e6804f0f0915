import { z } from 'zod';
import { method, None, Text } from './method.ts';

export const Provider = z.enum(['anthropic', 'compatible']);
export type Provider = z.infer<typeof Provider>;

/** The variables that a client hands to the engine for the turns that it starts. */
export const MODEL_VARIABLES = [
  'ANTHROPIC_API_KEY',
  'ANTHROPIC_BASE_URL',
  'GUESTHOUSE_MODEL_URL',
  'GUESTHOUSE_MODEL_KEY',
] as const;

export const ModelVariables = z.partialRecord(z.enum(MODEL_VARIABLES), z.string().max(8192));
export type ModelVariables = z.infer<typeof ModelVariables>;

export function modelVariablesIn(env: Readonly<Record<string, string | undefined>>): ModelVariables {
  const variables: ModelVariables = {};
  for (const name of MODEL_VARIABLES) if (env[name]) variables[name] = env[name];
  return variables;
}

/** Keys go into the engine and never come out. */
export const ModelSettings = z.object({
  /** The model of new tasks, as `provider/name`. */
  model: z.string().nullable(),
  providers: z.record(
    Provider,
    z.object({ url: z.string().nullable(), key: z.enum(['stored', 'environment', 'none']) }),
  ),
  /** Where stored keys are kept, as a sentence. */
  keyStorage: z.string(),
});
export type ModelSettings = z.infer<typeof ModelSettings>;

export const modelMethods = {
  'model/read': method(None, ModelSettings),
  /** Makes this the model of new tasks. An absent key or address is kept, and an empty one is forgotten. */
  'model/save': method(
    z.object({ provider: Provider, name: Text, url: Text.optional(), key: Text.optional() }),
    ModelSettings,
  ),
};
