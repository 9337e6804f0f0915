import * as z from 'zod';
import { method, None, Text } from './method.ts';

/** The models on offer, the default first. `bytes` is only for show: a download goes by what the hub says. */
export const OFFERS = [
  {
    source: 'unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf',
    label: 'Qwen3.5 4B',
    licence: 'Apache 2.0',
    bytes: 2.74e9,
  },
  {
    source: 'unsloth/Qwen3.5-9B-GGUF/Qwen3.5-9B-Q4_K_M.gguf',
    label: 'Qwen3.5 9B',
    licence: 'Apache 2.0',
    bytes: 5.68e9,
  },
] as const;

export const SMALL_MODELS =
  'A model this small suits short, clear jobs, such as renaming files or a small fix. It loses track of long ones, and ' +
  'may say that it did what it did not, so read its changes. Without a graphics chip, an answer can take minutes.';

export const CONTEXT_TOKENS = { least: 4096, usual: 32_768, most: 1_048_576 } as const;

export const LocalModel = z.object({
  /** As in `local/NAME`. */
  name: z.string(),
  /** `OWNER/REPOSITORY/FILE` on the hub, or the path of the user's own file. */
  source: z.string(),
  own: z.boolean(),
  state: z.enum(['downloading', 'checking', 'paused', 'ready', 'missing']),
  bytes: z.number(),
  received: z.number(),
  /** Why its download last stopped by itself. */
  problem: z.string().nullable(),
});
export type LocalModel = z.infer<typeof LocalModel>;

export const LocalProgram = z.object({
  /** Of llama-server. Null when there is none. */
  path: z.string().nullable(),
  /** What the user has named in its place. */
  setting: z.string(),
  /** How to get it, when there is none. */
  advice: z.string().nullable(),
  /** The package manager with which `local/install` would get it. */
  installer: z.string().nullable(),
  installing: z.boolean(),
  /** Why the last installation failed. */
  problem: z.string().nullable(),
});
export type LocalProgram = z.infer<typeof LocalProgram>;

export const LocalStatus = z.object({
  program: LocalProgram,
  models: z.array(LocalModel),
  /** The model that is in memory. */
  running: z.object({ name: z.string(), pid: z.number() }).nullable(),
  context: z.number(),
});
export type LocalStatus = z.infer<typeof LocalStatus>;

/** A guess at what a model needs: its weights, its context, and room for a sandbox and the system beside them. */
export function memoryFor(bytes: number): number {
  return bytes * 1.1 + 4 * 1024 ** 3;
}

const Named = z.object({ name: Text });

export const localMethods = {
  'local/read': method(None, LocalStatus),
  /**
   * Starts or resumes a download, and answers once it is under way. `force` skips the check of memory. The model is
   * chosen for new tasks when it arrives, if none is chosen by then.
   */
  'local/download': method(z.object({ source: Text, force: z.boolean().optional() }), Named),
  /** What has arrived is kept. */
  'local/pause': method(Named, None),
  /** A GGUF file of the user's, which is used where it is. */
  'local/add': method(z.object({ path: Text }), Named),
  /** Deletes a download. A file of the user's is only forgotten. */
  'local/remove': method(Named, None),
  /** An empty `program` means the one on PATH. */
  'local/configure': method(z.object({ program: Text.optional(), context: z.number().optional() }), None),
  /** Answers when llama.cpp is installed. */
  'local/install': method(None, None),
  /** Frees the model's memory. */
  'local/unload': method(None, None),
};
