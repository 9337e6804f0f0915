import { createHash } from 'node:crypto';
import { open } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeConnectionError } from '../../../base/connection-errors.ts';
import { parseHttpUrl } from '../../../base/urls.ts';
import { findAuthorization, findRegistry, type NpmSettings } from '../../../network/settings/npm-settings.ts';
import { HttpClient } from '../../../sandbox/image/builder/http-client.ts';
import { isDiskFull } from '../../../store/disk-space.ts';
import type { PackagePin } from './pins.ts';

const MAX_REDIRECTS = 8;
const MAX_ATTEMPTS = 3;
const FIRST_PAUSE_MS = 250;

/** The registry has answered, and would answer the same again. */
class RefusalError extends Error {}

function explainStatus(status: number): Error {
  const answer = `it answered ${status}`;
  if (status === 429 || status >= 500) return new Error(answer);
  const needsLogin = status === 401 || status === 403;
  return new RefusalError(needsLogin ? `${answer}, so check its token in your .npmrc` : answer);
}

/** Downloads tarballs from the user's npm registry, through the host's proxy and with its certificate authorities. */
export class RegistryClient implements Disposable {
  readonly #settings: NpmSettings;
  readonly #defaultRegistry: string | undefined;
  readonly #signal: AbortSignal;
  readonly #http: HttpClient;

  constructor(settings: NpmSettings, defaultRegistry: string | undefined, signal: AbortSignal) {
    this.#settings = settings;
    this.#defaultRegistry = defaultRegistry;
    this.#signal = signal;
    this.#http = new HttpClient(signal);
  }

  /** Resolves to the tarball's bytes, which have not been verified. */
  async open(pin: Pick<PackagePin, 'name' | 'version'>): Promise<IncomingMessage> {
    const first = this.#locate(pin);
    const authorization = findAuthorization(this.#settings, first);
    for (let url = first, redirects = 0; ; redirects++) {
      const response = await this.#http.get(url, authorization && url.origin === first.origin ? { authorization } : {});
      const { statusCode = 0, headers } = response;
      if (statusCode === 200) return response;
      response.destroy();
      if (statusCode >= 400 || !headers.location || redirects === MAX_REDIRECTS) throw explainStatus(statusCode);
      url = new URL(headers.location, url);
    }
  }

  /** Writes the tarball to `path`, and throws unless it is the pinned one. `onProgress` gets the file's size so far. */
  async download(pin: PackagePin, path: string, onProgress: (bytes: number) => void): Promise<void> {
    const { host } = this.#locate(pin);
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#save(pin, path, onProgress);
      } catch (error) {
        this.#signal.throwIfAborted();
        if (isDiskFull(error)) throw error;
        if (error instanceof RefusalError || attempt === MAX_ATTEMPTS)
          throw new Error(
            `${pin.name} ${pin.version} could not be downloaded from ${host}: ${describeConnectionError(error)}.`,
          );
        await sleep(FIRST_PAUSE_MS * attempt ** 2, null, { signal: this.#signal });
      }
    }
  }

  #locate({ name, version }: Pick<PackagePin, 'name' | 'version'>): URL {
    const url = parseHttpUrl(findRegistry(this.#settings, name) ?? this.#defaultRegistry);
    if (!url) throw new Error('No npm registry with an HTTP or HTTPS address is set. Set "registry" in your .npmrc.');
    url.pathname = posix.join(url.pathname, name, '-', `${posix.basename(name)}-${version}.tgz`);
    return url;
  }

  async #save(pin: PackagePin, path: string, onProgress: (bytes: number) => void): Promise<void> {
    await using file = await open(path, 'w', 0o600);
    const hash = createHash('sha512');
    let size = 0;
    for await (const chunk of await this.open(pin)) {
      hash.update(chunk);
      size += chunk.length;
      if (size > pin.bytes) break;
      await file.appendFile(chunk);
      onProgress(size);
    }
    if (`sha512-${hash.digest('base64')}` !== pin.integrity)
      throw new RefusalError('what it sent does not match the pinned hash, and was not used');
  }

  [Symbol.dispose](): void {
    this.#http[Symbol.dispose]();
  }
}
