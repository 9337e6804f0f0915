import { Failure } from '../../../../protocol/failure.ts';
import { parseHttpUrl } from '../../../base/urls.ts';
import { assertProxyUsable } from '../../../network/settings/host-proxy.ts';
import { describeRootCause } from '../providers/errors.ts';

const DEFAULT_ENDPOINT = 'https://huggingface.co';
const MAX_REDIRECTS = 10;
const ANSWER_DEADLINE_MS = 60_000;

/** A download failure that is worth retrying. */
export class DownloadInterruptedError extends Failure {
  constructor(message: string) {
    super('download_failed', message);
  }
}

export interface HubFile {
  bytes: number;
  sha256: string;
}

/** Returns `OWNER/REPOSITORY/FILE.gguf`, given that form or the URL of the file's page. */
export function parseHubSource(text: string): string {
  const source = text
    .trim()
    .replace(/^https:\/\/(?:huggingface|hf)\.co\/([^/]+\/[^/]+)\/(?:blob|resolve)\/main\/([^?#]+).*$/, '$1/$2');
  if (source.length > 400 || !/^(\w[\w.+-]*\/){2,}\w[\w.+-]{0,150}\.gguf$/i.test(source)) {
    throw new Failure(
      'usage',
      'Name a GGUF file on Hugging Face as OWNER/REPOSITORY/FILE.gguf, or give the address of its page on the main branch.',
    );
  }
  if (/-\d{5}-of-\d{5}\.gguf$/i.test(source)) {
    throw new Failure(
      'usage',
      'That is one part of a split model. Download all its parts yourself, and add the first as a file of your own.',
    );
  }
  return source;
}

function createUnreachableError(url: URL, error: unknown): Failure {
  const cause = describeRootCause(error);
  if (!/certificate/i.test(cause))
    return new DownloadInterruptedError(
      `${url.host} could not be reached (${cause}). Check the connection, then try again.`,
    );
  return new Failure(
    'download_failed',
    `The certificate of ${url.host} is not trusted (${cause}). If your network re-signs connections, add its authority to this computer's certificates or name it in NODE_EXTRA_CA_CERTS, and restart Guesthouse.`,
  );
}

function createStatusError(url: URL, source: string, status: number): Failure {
  if (status === 429 || status >= 500)
    return new DownloadInterruptedError(`${url.host} answered ${status}. Try again later.`);
  const remedy = [401, 403].includes(status)
    ? 'Check the name. If the model is private or asks you to accept terms, set HF_TOKEN and restart Guesthouse.'
    : 'Check the names of the repository and the file.';
  return new Failure('download_failed', `${url.host} did not give out ${source} (${status}). ${remedy}`);
}

/**
 * Downloads from Hugging Face, or the mirror in HF_ENDPOINT. Redirects are followed by hand, so that the token goes
 * only to the hub's own origin and no hop drops to plain HTTP. `fetch` uses the host's proxy and certificate
 * authorities.
 *
 * The package @huggingface/hub is not used: version 2.17 can send the token to the storage host, loses the file's SHA-256
 * on the hub's redirect, and does not notice a server that ignores a range.
 */
export class HubClient {
  readonly #env: NodeJS.ProcessEnv;

  constructor(env: NodeJS.ProcessEnv) {
    this.#env = env;
  }

  async describe(source: string): Promise<HubFile> {
    // The hub gives a large file's size and hash in the redirect to its storage, so that redirect is not followed.
    const isDescribed = (response: Response): boolean => response.headers.has('x-linked-etag');
    const signal = AbortSignal.timeout(ANSWER_DEADLINE_MS);
    const { headers } = await this.#request(source, { method: 'HEAD', signal }, isDescribed);
    const sha256 = /^(?:W\/)?"?([0-9a-f]{64})"?$/.exec(headers.get('x-linked-etag') ?? headers.get('etag') ?? '')?.[1];
    const bytes = Number(headers.get('x-linked-size') ?? headers.get('content-length'));
    if (sha256 && Number.isSafeInteger(bytes) && bytes > 0) return { bytes, sha256 };
    throw new Failure(
      'download_failed',
      `The hub gives no size or SHA-256 for ${source}, so it could not be verified.`,
    );
  }

  /** Streams the file from byte `from`, or from its start if the server ignores the range. `start` says which. */
  async read(
    source: string,
    from: number,
    signal: AbortSignal,
  ): Promise<{ start: number; body: AsyncIterable<Uint8Array> | Uint8Array[] }> {
    const response = await this.#request(source, { signal, headers: from > 0 ? { range: `bytes=${from}-` } : {} });
    const range = /^bytes (\d+)-/.exec(response.headers.get('content-range') ?? '');
    const start = response.status === 206 ? Number(range?.[1]) : 0;
    if (start === 0 || start === from) return { start, body: response.body ?? [] };
    await response.body?.cancel();
    throw new Failure('download_failed', `The hub sent another part of ${source} than was asked for. Try again later.`);
  }

  async #request(
    source: string,
    init: { method?: string; signal: AbortSignal; headers?: Record<string, string> },
    isEnough?: (response: Response) => boolean,
  ): Promise<Response> {
    const [owner, repository, ...file] = source.split('/');
    const endpoint = (this.#env.HF_ENDPOINT || DEFAULT_ENDPOINT).replace(/\/+$/, '');
    const first = parseHttpUrl(`${endpoint}/${owner}/${repository}/resolve/main/${file.join('/')}`);
    if (!first || first.username || first.password)
      throw new Failure('usage', 'HF_ENDPOINT must begin with http:// or https:// and hold no password.');
    const token = this.#env.HF_TOKEN?.trim();
    if (token && !/^[!-~]+$/.test(token)) throw new Failure('usage', 'HF_TOKEN holds a space or a special character.');

    let url = first;
    for (let count = 0; count < MAX_REDIRECTS; count++) {
      assertProxyUsable(url.href);
      const headers: Record<string, string> = { ...init.headers, 'accept-encoding': 'identity' };
      if (token && url.origin === first.origin) headers.authorization = `Bearer ${token}`;
      const response = await fetch(url, { ...init, headers, redirect: 'manual' }).catch((error: unknown) => {
        throw createUnreachableError(url, error);
      });
      if (response.ok || (response.status < 400 && isEnough?.(response))) return response;
      await response.body?.cancel();
      const location = response.status < 400 && response.headers.get('location');
      if (!location) throw createStatusError(url, source, response.status);
      const next = URL.parse(location, url.href);
      if (!next || ![url.protocol, 'https:'].includes(next.protocol))
        throw new Failure('download_failed', `${url.host} sent the download on to an address that is not secure.`);
      url = next;
    }
    throw new Failure('download_failed', `${first.host} sent the download on too many times.`);
  }
}
