import type { WireFormat } from '../../../../protocol/agents.ts';
import type { Sandbox } from '../../../sandbox/sandbox.ts';
import type { Database } from '../../../store/database.ts';
import type { Chat } from '../../history/chat.ts';
import type { Model } from '../../llm/models.ts';
import type { ModelTurn } from '../../runner.ts';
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

  private constructor(route: ModelRoute) {
    this.route = route;
  }

  /** Listens in the sandbox. Every request is refused until `serve` is called. */
  static async open(
    _services: { db: Database; chat: Chat },
    _sandbox: Sandbox,
    model: Model,
    format: WireFormat,
  ): Promise<ModelRelay> {
    const name = model.id.slice(model.id.indexOf('/') + 1);
    return new ModelRelay({
      origin: 'http://127.0.0.1:1',
      token: 'none',
      format,
      model: name,
      contextSize: model.contextSize,
    });
  }

  serve(_turn: RelayedTurn): RelayService {
    return { isBusy: false, [Symbol.dispose]: () => {} };
  }

  [Symbol.dispose](): void {}
}
