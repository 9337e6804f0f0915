import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { getCACertificates } from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import { Failure } from '../../../../protocol/failure.ts';
import { describeConnectionError } from '../../../base/connection-errors.ts';
import { parseHttpUrl } from '../../../base/urls.ts';

const IDLE_TIMEOUT_MS = 120_000;
const MAX_REDIRECTS = 8;
const MAX_ATTEMPTS = 4;

/**
 * Rejects a proxy that is not HTTP or HTTPS. Node would bypass a proxy of an unknown kind, and would quote an
 * unreadable address in its error, password included.
 */
function getCheckedProxyVariables(): NodeJS.ProcessEnv {
  for (const name of ['http_proxy', 'https_proxy']) {
    const address = process.env[name] || process.env[name.toUpperCase()];
    if (address && !parseHttpUrl(address))
      throw new Failure('image_unavailable', `The proxy in ${name} cannot be used. Write it like http://host:port.`);
  }
  return process.env;
}

/** Makes requests from the host, through the host's proxy and with its certificate authorities. */
export class HttpClient implements Disposable {
  readonly authorities = [...new Set([...getCACertificates('default'), ...getCACertificates('system')])];
  readonly #options = { keepAlive: true, proxyEnv: getCheckedProxyVariables(), ca: this.authorities };
  readonly #httpAgent = new http.Agent(this.#options);
  readonly #httpsAgent = new https.Agent(this.#options);
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** Sends one request, and resolves to the response whatever its status. */
  get(url: URL, headers: OutgoingHttpHeaders = {}): Promise<IncomingMessage> {
    const [{ get }, agent] = url.protocol === 'https:' ? [https, this.#httpsAgent] : [http, this.#httpAgent];
    return new Promise((resolve, reject) => {
      const request = get(url, { agent, headers, signal: this.#signal, timeout: IDLE_TIMEOUT_MS }, resolve);
      request.on('error', reject).on('timeout', () => request.destroy(new Error('it stopped answering')));
    });
  }

  /** Downloads a whole file, following redirects and retrying errors that may be temporary. */
  async download(address: string, maxBytes: number): Promise<Buffer> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#read(new URL(address), maxBytes);
      } catch (error) {
        this.#signal.throwIfAborted();
        if (
          attempt === MAX_ATTEMPTS ||
          !/ECONNRESET|ETIMEDOUT|EAI_AGAIN|answered (429|5)|hang up|aborted/.test(`${error}`)
        )
          throw new Error(
            `${address.replace(/\/\/[^/]*@/, '//')} could not be fetched: ${describeConnectionError(error)}`,
          );
        await sleep(500 * attempt ** 2, null, { signal: this.#signal });
      }
    }
  }

  /** Opens a raw connection to the target, over which the caller does TLS itself. */
  async tunnel(target: URL): Promise<Duplex> {
    const signal = AbortSignal.any([this.#signal, AbortSignal.timeout(IDLE_TIMEOUT_MS)]);
    const port = Number(target.port || 443);
    const proxy = URL.parse(getProxyForUrl(target.href));
    if (!proxy) {
      const socket = connect({ host: target.hostname.replace(/^\[|\]$/g, ''), port, signal: this.#signal });
      await once(socket, 'connect', { signal });
      return socket;
    }
    const path = `${target.hostname}:${port}`;
    const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
    const headers = { host: path, ...(proxy.username && { 'proxy-authorization': `Basic ${login}` }) };
    const options = { method: 'CONNECT', path, headers, agent: false, ca: this.authorities };
    const request = (proxy.protocol === 'https:' ? https : http).request(proxy.origin, options).end();
    request.on('error', () => {});
    const [{ statusCode }, socket, head] = await once(request, 'connect', { signal });
    socket.unshift(head);
    if (statusCode === 200) return socket;
    socket.destroy();
    throw new Error(`this computer's proxy answered ${statusCode}`);
  }

  async #read(url: URL, maxBytes: number, redirects = 0): Promise<Buffer> {
    const response = await this.get(url);
    const { statusCode = 0, headers } = response;
    if (statusCode !== 200) {
      response.destroy();
      if (statusCode < 400 && headers.location && redirects < MAX_REDIRECTS)
        return this.#read(new URL(headers.location, url), maxBytes, redirects + 1);
      throw new Error(`the server answered ${statusCode}`);
    }
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response) {
      size += chunk.length;
      if (size > maxBytes) throw new Error(`it has more than the ${maxBytes} bytes that it should`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  [Symbol.dispose](): void {
    this.#httpAgent.destroy();
    this.#httpsAgent.destroy();
  }
}
