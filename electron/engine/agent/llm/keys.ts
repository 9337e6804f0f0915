import { Failure } from '../../../protocol/failure.ts';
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

/** Stores a key and its URL as one secret, so that no crash or race can pair the key with another URL. */
export function storeApiKey(secrets: Secrets, server: string, url: string, key: string): Promise<void> {
  return secrets.set(server, key && `${key} ${url}`);
}

/** Returns the stored key only if it was entered for exactly this URL. */
export async function readApiKey(secrets: Secrets, server: string, url: string): Promise<string | null> {
  const [key, address] = (await secrets.get(server))?.split(' ') ?? [];
  return key && address === url ? key : null;
}
