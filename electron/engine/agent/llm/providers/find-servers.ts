import { APICallError } from 'ai';
import * as z from 'zod';
import { Failure } from '../../../../protocol/failure.ts';
import type { Result } from '../../../../protocol/methods.ts';
import type { FoundServer } from '../../../../protocol/models.ts';
import { compatible, probeNativeApi } from './compatible.ts';
import { getJson } from './http.ts';

/** The default ports of Ollama, LM Studio and llama.cpp, which is moving from 8080 to 9931. */
const DEFAULT_PORTS = [11434, 1234, 8080, 9931];
const MAX_PORTS = 16;
const DEADLINE_MS = 5000;
const UNNAMED = 'OpenAI-compatible server';
const OpenAiError = z.object({ error: z.object({ message: z.string().min(1) }) });

export function parsePorts(text: string | undefined): number[] {
  if (!text) return DEFAULT_PORTS;
  const ports = text.split(',').map((word) => (/^\s*\d+\s*$/.test(word) ? Number(word) : 0));
  if (ports.length > MAX_PORTS || ports.some((port) => port < 1 || port > 65535)) {
    throw new Failure(
      'usage',
      `GUESTHOUSE_MODEL_PORTS must be up to ${MAX_PORTS} port numbers with commas between them, like 11434,1234.`,
    );
  }
  return [...new Set(ports)];
}

/** Any program may be on the port, so only a 401 in OpenAI's error format counts as a model server. */
function isKeyRequiredError(error: unknown): boolean {
  return APICallError.isInstance(error) && error.statusCode === 401 && OpenAiError.safeParse(error.data).success;
}

async function probePort(port: number, signal: AbortSignal): Promise<FoundServer[]> {
  const url = `http://127.0.0.1:${port}/v1`;
  try {
    const listed = await compatible.list({ url, key: null }, signal);
    const server = await probeNativeApi(url, signal);
    const models = listed.map(({ name, context }) => ({ name, context: context ?? server?.contextOf(name) ?? null }));
    // llama.cpp lists its models for anybody, even when everything else needs a key.
    const props = new URL('/props', url).href;
    const needsKey = !server && (await getJson(props, {}, z.unknown(), signal).then(() => false, isKeyRequiredError));
    return [{ product: server?.product ?? UNNAMED, url, needsKey, models }];
  } catch (error) {
    return isKeyRequiredError(error) ? [{ product: UNNAMED, url, needsKey: true, models: [] }] : [];
  }
}

/** Looks for model servers on a few ports of this computer. No key is sent. */
export async function findLocalModelServers(
  given: string | undefined,
  signal: AbortSignal,
): Promise<Result<'model/find'>> {
  const ports = parsePorts(given);
  const soon = AbortSignal.any([signal, AbortSignal.timeout(DEADLINE_MS)]);
  return { ports, servers: (await Promise.all(ports.map((port) => probePort(port, soon)))).flat() };
}
