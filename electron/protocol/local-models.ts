import * as z from 'zod';
import { defineMethod, Empty, Text } from './define-method.ts';

/**
 * The app offers these models, the default first. `bytes` is only for display: a download uses the size that the hub
 * reports.
 */
export const SUGGESTED_MODELS = [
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

export const SMALL_MODEL_WARNING =
  'A model this small suits short, clear jobs, such as renaming files or a small fix. It loses track of long ones, and ' +
  'may say that it did what it did not, so read its changes. Without a graphics chip, an answer can take minutes.';

export const LOCAL_CONTEXT_TOKENS = { least: 4096, usual: 32_768, most: 1_048_576 } as const;

export const LocalModel = z.object({
  /** The model's id is `local/` and this name. */
  name: z.string(),
  /** The source is `OWNER/REPOSITORY/FILE` on the hub, or the path of the user's own file. */
  source: z.string(),
  own: z.boolean(),
  state: z.enum(['downloading', 'checking', 'paused', 'ready', 'missing']),
  bytes: z.number(),
  received: z.number(),
  /** This says why the download last failed. */
  problem: z.string().nullable(),
});
export type LocalModel = z.infer<typeof LocalModel>;

export const LocalProgram = z.object({
  /** This is the path of llama-server, or null if none was found. */
  path: z.string().nullable(),
  /** This is the path that the user has set, if any. */
  setting: z.string(),
  /** The advice says how to get llama-server when none was found. */
  advice: z.string().nullable(),
  /** `local/install` would use this package manager. */
  installer: z.string().nullable(),
  installing: z.boolean(),
  /** This says why the last installation failed. */
  problem: z.string().nullable(),
});
export type LocalProgram = z.infer<typeof LocalProgram>;

export const LocalStatus = z.object({
  program: LocalProgram,
  models: z.array(LocalModel),
  /** This model is loaded in memory. */
  running: z.object({ name: z.string(), pid: z.number() }).nullable(),
  context: z.number(),
});
export type LocalStatus = z.infer<typeof LocalStatus>;

/** Estimates the memory that a model needs: its weights, its context, and room for a sandbox and the system. */
export function estimateModelMemory(bytes: number): number {
  return bytes * 1.1 + 4 * 1024 ** 3;
}

const Named = z.object({ name: Text });

export const localModelMethods = {
  'local/read': defineMethod(Empty, LocalStatus),
  /**
   * Starts or resumes a download, and returns once it is under way. `force` skips the memory check. When the download
   * finishes, the model becomes that of new tasks if none is chosen yet.
   */
  'local/download': defineMethod(z.object({ source: Text, force: z.boolean().optional() }), Named),
  /** Pauses a download, and keeps what has arrived. */
  'local/pause': defineMethod(Named, Empty),
  /** Registers a GGUF file of the user's, which is used in place. */
  'local/add': defineMethod(z.object({ path: Text }), Named),
  /** Deletes a downloaded model. A file of the user's is only unregistered. */
  'local/remove': defineMethod(Named, Empty),
  /** An empty `program` means the llama-server on PATH. */
  'local/configure': defineMethod(z.object({ program: Text.optional(), context: z.number().optional() }), Empty),
  /** Installs llama.cpp, and returns when that is done. */
  'local/install': defineMethod(Empty, Empty),
  /** Frees the model's memory. */
  'local/unload': defineMethod(Empty, Empty),
};
