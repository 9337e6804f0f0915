import * as z from 'zod';
import { accepts, Empty, Flag, Text } from './define-method.ts';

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

export interface LocalModel {
  /** The model's id is `local/` and this name. */
  name: string;
  /** The source is `OWNER/REPOSITORY/FILE` on the hub, or the path of the user's own file. */
  source: string;
  own: boolean;
  state: 'downloading' | 'checking' | 'paused' | 'ready' | 'missing';
  bytes: number;
  received: number;
  /** This says why the download last failed. */
  problem: string | null;
}

export interface LocalProgram {
  /** This is the path of llama-server, or null if none was found. */
  path: string | null;
  /** This is the path that the user has set, if any. */
  setting: string;
  /** The advice says how to get llama-server when none was found. */
  advice: string | null;
  /** `local/install` would use this package manager. */
  installer: string | null;
  installing: boolean;
  /** This says why the last installation failed. */
  problem: string | null;
}

export interface LocalStatus {
  program: LocalProgram;
  models: LocalModel[];
  /** This model is loaded in memory. */
  running: { name: string; pid: number } | null;
  context: number;
}

/** Estimates the memory that a model needs: its weights, its context, and room for a sandbox and the system. */
export function estimateModelMemory(bytes: number): number {
  return bytes * 1.1 + 4 * 1024 ** 3;
}

/** A download counts as under way until its checksum has been checked. */
export function isDownloading({ state }: LocalModel): boolean {
  return state === 'downloading' || state === 'checking';
}

/** Lists the suggested models that are not among `models` yet. */
export function listModelOffers(models: readonly LocalModel[]): (typeof SUGGESTED_MODELS)[number][] {
  return SUGGESTED_MODELS.filter(({ source }) => !models.some((model) => model.source === source));
}

const Named = z.object({ name: Text });

export const localModelMethods = {
  'local/read': accepts(Empty).returns<LocalStatus>(),
  /**
   * Starts or resumes a download, and returns once it is under way. `force` skips the memory check. When the download
   * finishes, the model becomes that of new tasks if none is chosen yet.
   */
  'local/download': accepts(z.object({ source: Text, force: Flag })).returns<{ name: string }>(),
  /** Pauses a download, and keeps what has arrived. */
  'local/pause': accepts(Named).returns<Empty>(),
  /** Registers a GGUF file of the user's, which is used in place. */
  'local/add': accepts(z.object({ path: Text })).returns<{ name: string }>(),
  /** Deletes a downloaded model. A file of the user's is only unregistered. */
  'local/remove': accepts(Named).returns<Empty>(),
  /** An empty `program` means the llama-server on PATH. */
  'local/configure': accepts(z.object({ program: Text.optional(), context: z.number().optional() })).returns<Empty>(),
  /** Installs llama.cpp, and returns when that is done. */
  'local/install': accepts(Empty).returns<Empty>(),
  /** Frees the model's memory. */
  'local/unload': accepts(Empty).returns<Empty>(),
};
