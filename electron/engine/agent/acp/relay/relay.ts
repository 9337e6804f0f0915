import { randomBytes } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import type { WireFormat } from '../../../../protocol/agents.ts';
import { getModelName, getProvider } from '../../../../protocol/models.ts';
import { readAll } from '../../../base/streams.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import type { Database } from '../../../store/database.ts';
import type { Chat } from '../../history/chat.ts';
import type { Model } from '../../llm/models.ts';
import { modelFetch } from '../../llm/providers/http.ts';
import type { ModelTurn } from '../../runner.ts';
import { findEndpoint } from './endpoints.ts';
import type { ModelRoute } from './route.ts';

export interface RelayedTurn {
  turn: ModelTurn;
  /** Ends the requests that are under way. */
  signal: AbortSignal;
  /** Is called before each request, so that a change of key takes effect at once. */
  resolveModel(): Promise<Model>;
  /** Ends the turn: with a `TurnPause` at a limit, or with a `Failure` that trying again would not mend. */
  end(reason: Error): void;
}

/** The relay's service during one turn. */
export interface RelayService extends Disposable {
  /** Whether a request is under way. */
  readonly isBusy: boolean;
}

/** Passes a sandbox's requests on to the task's model, with the API key, which the sandbox never sees. */
export class ModelRelay implements Disposable {
  readonly route: ModelRoute;
  #listener: Disposable | null = null;
  #turn: RelayedTurn | null = null;
  #running = 0;

  private constructor(route: ModelRoute) {
    this.route = route;
  }

  /** Listens in the sandbox. Every request is refused until `serve` is called. */
  static async open(
    _services: { db: Database; chat: Chat },
    sandbox: Sandbox,
    model: Model,
    format: WireFormat,
  ): Promise<ModelRelay> {
    const port = 29_200 + Math.floor(Math.random() * 700);
    const relay = new ModelRelay({
      origin: `http://127.0.0.1:${port}`,
      token: randomBytes(24).toString('hex'),
      format,
      model: getModelName(model.id),
      contextSize: model.contextSize,
    });
    const server = createServer({ requestTimeout: 0, headersTimeout: 0 }, (incoming, outgoing) => {
      relay.#running++;
      relay
        .#answer(incoming, outgoing)
        .catch(() => outgoing.destroy())
        .finally(() => relay.#running--);
    });
    relay.#listener = await sandbox.listen(port, (guest) =>
      server.emit(
        'connection',
        guest.on('error', () => {}),
      ),
    );
    return relay;
  }

  serve(turn: RelayedTurn): RelayService {
    const relay = this;
    this.#turn = turn;
    return {
      get isBusy() {
        return relay.#running > 0;
      },
      [Symbol.dispose]: () => {
        this.#turn = null;
      },
    };
  }

  async #answer(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const endpoint = findEndpoint(incoming.method ?? '', incoming.url ?? '');
    const turn = this.#turn;
    if (!turn || !JSON.stringify(incoming.headers).includes(this.route.token))
      return void outgoing.writeHead(403).end();
    if (!endpoint || !('format' in endpoint)) return void outgoing.writeHead(404).end();
    const { id, url, key } = await turn.resolveModel();
    const body = JSON.parse((await readAll(incoming)).toString());
    if (endpoint.format !== 'gemini') body.model = getModelName(id);
    const headers: Record<string, string> = { 'content-type': 'application/json', 'anthropic-version': '2023-06-01' };
    if (incoming.headers['anthropic-beta']) headers['anthropic-beta'] = String(incoming.headers['anthropic-beta']);
    if (getProvider(id) === 'anthropic') headers['x-api-key'] = key ?? '';
    else if (getProvider(id) === 'google') headers['x-goog-api-key'] = key ?? '';
    else if (key) headers.authorization = `Bearer ${key}`;
    const init = { method: 'POST', headers, body: JSON.stringify(body), signal: turn.signal };
    const response = await modelFetch(url + endpoint.getPath(getModelName(id)), init);
    outgoing.writeHead(response.status, { 'content-type': response.headers.get('content-type') ?? '' });
    await pipeline(response.body ?? [], outgoing);
  }

  [Symbol.dispose](): void {
    this.#listener?.[Symbol.dispose]();
  }
}
