import * as z from 'zod';
import { Failure } from '../../../../protocol/failure.ts';
import { LOCAL_STALL_MS } from '../local/llama-server.ts';
import { ContextSize, getJson, lenientArray, ModelName } from './http.ts';
import { streamFromOllama } from './ollama-stream.ts';

/** Ollama's default context size on most computers. Through `/v1` it neither reports its size nor refuses more. */
export const OLLAMA_V1_CONTEXT = 4096;

/** Ollama's answer to /api/ps. */
export const LoadedModels = z
  .object({ models: lenientArray(z.object({ name: ModelName, context_length: ContextSize })) })
  .transform(({ models }) => models.map(({ name, context_length }) => ({ name, context: context_length })));

/** Returns the context size that Ollama gives a request through `/v1`, and throws if that is less than `needed`. */
export async function findV1Context(root: string, name: string, needed: number, signal: AbortSignal): Promise<number> {
  // A request without a prompt only loads the model. It names no size, so it gets the one that `/v1` will.
  const loading = AbortSignal.any([signal, AbortSignal.timeout(LOCAL_STALL_MS)]);
  await Array.fromAsync(await streamFromOllama(`${root}/api/generate`, { model: name }, loading));
  const loaded = await getJson(`${root}/api/ps`, {}, LoadedModels, signal);
  const names = [name, `${name}:latest`].map((each) => each.toLowerCase());
  const size = loaded.find((model) => names.includes(model.name.toLowerCase()))?.context;
  if (size && size >= needed) return size;
  const cause = size
    ? `Ollama gives ${name} a context of ${size.toLocaleString('en')} tokens and silently drops what does not fit, but this agent counts on ${needed.toLocaleString('en')} and cannot ask for more.`
    : `Ollama does not say how large a context it gives ${name}, and silently drops what does not fit. Update Ollama.`;
  throw new Failure(
    'context_too_small',
    `${cause} Restart Ollama with OLLAMA_CONTEXT_LENGTH=${needed}, or give the model that num_ctx in a Modelfile.`,
  );
}
