import { Failure } from '../../../protocol/failure.ts';
import type { Provider } from '../../../protocol/models.ts';
import { parseHttpUrl } from '../../base/urls.ts';
import type { Secrets } from '../../store/secrets/secrets.ts';

export function parseServerUrl(text: string, version?: string): string {
  const url = parseHttpUrl(text.trim());
  if (!url || url.username || url.password || /[?#]/.test(url.href)) {
    throw new Failure(
      'model_not_configured',
      "The model server's address must begin with http:// or https:// and hold no password or query, like http://localhost:11434/v1.",
    );
  }
  const base = url.href.replace(/\/+$/, '');
  // The providers' own clients accept a URL without the API version, so users often leave it out.
  return version && !/\/v\d\w*$/.test(base) ? `${base}/${version}` : base;
}

export function parseApiKey(text: string): string {
  const key = text.trim();
  if (!/^[!-~]*$/.test(key))
    throw new Failure('model_not_configured', 'The key holds a space or a special character. Copy it again.');
  return key;
}

/** Returns null for empty text. */
export function parseWorkspaceId(provider: Provider, text: string): string | null {
  const id = text.trim();
  if (id && provider !== 'anthropic') throw new Failure('usage', 'Only an Anthropic server has a workspace id.');
  if (!/^[\w-]{0,100}$/.test(id))
    throw new Failure('model_not_configured', 'A workspace id is one word, like wrkspc_01AbC. Copy it again.');
  return id || null;
}

/** Stores a key and its URL as one secret, so that no crash or race can pair the key with another URL. */
export function storeApiKey(secrets: Secrets, server: string, url: string, key: string): Promise<void> {
  return secrets.set(server, key && `${key} ${url}`);
}

/** Returns the stored key only if it was entered for exactly this URL. */
export async function readApiKey(secrets: Secrets, server: string, url: string): Promise<string | null> {
  const [key, address] = (await secrets.get(server))?.split(' ') ?? [];
  return key && address === url ? key : null;
}
