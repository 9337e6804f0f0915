import { randomBytes, timingSafeEqual } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WireFormat } from '../../../../protocol/agents.ts';
import { getModelName } from '../../../../protocol/models.ts';
import { isFailure } from '../../../base/errors.ts';
import { sha256 } from '../../../base/hash.ts';
import { MODEL_PORT, type Sandbox } from '../../../sandbox/sandbox.ts';
import type { Model } from '../../llm/models.ts';
import { Refusal, sendListing, sendRefusal } from './answers.ts';
import { findEndpoint, type ListingEndpoint, type ModelEndpoint } from './endpoints.ts';
import type { ModelRoute } from './route.ts';
import { type RelayedTurn, type RelayServices, TurnService } from './service.ts';

export type { RelayedTurn };

const MAX_CONNECTIONS = 128;
/** In a fence, the port of a relay that was just closed takes a moment to become free. */
const LISTEN_TRIES = 20;
const LISTEN_RETRY_MS = 100;

/** The relay's service during one turn. */
export interface RelayService extends Disposable {
  /** Whether a request is under way. */
  readonly isBusy: boolean;
}

/** Whether a request has the token in any of the places where a format puts its key. */
function hasToken({ headers, url = '' }: IncomingMessage, token: string): boolean {
  const inQuery = new URLSearchParams(url.split('?')[1]).get('key');
  const given = [
    headers.authorization?.replace(/^Bearer /i, ''),
    headers['x-api-key'],
    headers['x-goog-api-key'],
    inQuery,
  ];
  const digest = (text: string): Buffer => Buffer.from(sha256(text));
  return given.some((text) => typeof text === 'string' && timingSafeEqual(digest(text), digest(token)));
}

/** Passes a sandbox's requests on to the task's model, with the API key, which the sandbox never sees. */
export class ModelRelay implements Disposable {
  readonly route: ModelRoute;
  readonly #services: RelayServices;
  readonly #guests = new Set<Duplex>();
  // The server listens on no port, and the service bounds the time that a request may take.
  readonly #server = createServer({ requestTimeout: 0, headersTimeout: 0 }, (incoming, outgoing) =>
    this.#handle(incoming, outgoing),
  );
  #listener: Disposable | null = null;
  #service: TurnService | null = null;

  private constructor(services: RelayServices, route: ModelRoute) {
    this.#services = services;
    this.route = route;
  }

  /**
   * Listens in the sandbox. Every request is refused until `serve` is called. A sandbox has one port for this, so its
   * earlier relay must be closed first.
   */
  static async open(services: RelayServices, sandbox: Sandbox, model: Model, format: WireFormat): Promise<ModelRelay> {
    const port = sandbox.modelPort ?? MODEL_PORT;
    const relay = new ModelRelay(services, {
      origin: `http://127.0.0.1:${port}`,
      token: `guesthouse-${randomBytes(24).toString('hex')}`,
      format,
      model: getModelName(model.id),
      contextSize: model.contextSize,
    });
    for (let tries = 1; ; tries++) {
      try {
        relay.#listener = await sandbox.listen(port, (guest) => relay.#admit(guest));
        return relay;
      } catch (error) {
        if (tries === LISTEN_TRIES || !isFailure(error, 'usage')) throw error;
        await sleep(LISTEN_RETRY_MS);
      }
    }
  }

  serve(turn: RelayedTurn): RelayService {
    this.#service?.[Symbol.dispose]();
    this.#service = new TurnService(this.#services, turn, this.route.format);
    return this.#service;
  }

  [Symbol.dispose](): void {
    this.#service?.[Symbol.dispose]();
    this.#listener?.[Symbol.dispose]();
    this.#listener = null;
    for (const guest of this.#guests) guest.destroy();
  }

  #admit(guest: Duplex): void {
    guest.on('error', () => {}).once('close', () => this.#guests.delete(guest));
    if (this.#guests.add(guest).size > MAX_CONNECTIONS) guest.destroy();
    else this.#server.emit('connection', guest);
  }

  #handle(incoming: IncomingMessage, outgoing: ServerResponse): void {
    const endpoint = findEndpoint(incoming.method ?? '', incoming.url ?? '');
    const format = endpoint && 'format' in endpoint ? endpoint.format : this.route.format;
    this.#answer(endpoint, incoming, outgoing).catch((error: unknown) => {
      if (error instanceof Refusal) sendRefusal(outgoing, format, error);
      else outgoing.destroy();
    });
  }

  async #answer(
    endpoint: ModelEndpoint | ListingEndpoint | null,
    incoming: IncomingMessage,
    outgoing: ServerResponse,
  ): Promise<void> {
    if (!hasToken(incoming, this.route.token)) throw new Refusal(401, "The request lacks this sandbox's token.");
    // This is not a 401 or a 403, at which an agent would ask the user to sign in.
    if (!this.#service?.isOpen) throw new Refusal(400, 'The model can be used only while a turn runs.');
    if (!endpoint) throw new Refusal(404, 'Only requests for a reply or for a count of tokens are passed on.');
    if ('format' in endpoint) await this.#service.answer(endpoint, incoming, outgoing);
    else sendListing(outgoing, endpoint, this.route);
  }
}
