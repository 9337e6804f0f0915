import type { Notification, NotificationName } from '../../../protocol/events.ts';
import { Failure } from '../../../protocol/failure.ts';
import type { Params } from '../../../protocol/methods.ts';
import type { Terminal } from '../../tasks/processes/terminals/terminal.ts';
import type { Terminals } from '../../tasks/processes/terminals/terminals.ts';
import { Viewer } from '../../tasks/processes/terminals/viewer.ts';

export interface Client {
  notify<N extends NotificationName>(method: N, params: Notification<N>): void;
}

/** One client's views of terminals. They end with the connection. */
export class TerminalViews {
  readonly #client: Client;
  readonly #views = new Map<string, { terminal: Terminal; viewer: Viewer; hangUp(): void }>();
  #closed = false;

  constructor(client: Client) {
    this.#client = client;
  }

  async attach(terminals: Terminals, params: Params<'terminal/attach'>): Promise<void> {
    const { view, cols, rows, lossless, hangsUp } = params;
    const terminal = terminals.get(params.terminal);
    if (this.#views.has(view)) throw new Failure('usage', `The view id ${view} is in use.`);
    if (this.#closed) return;
    const viewer = new Viewer({
      size: { cols, rows },
      lossless: lossless ?? false,
      onOutput: (kind, text) => this.#client.notify('terminal/output', { view, kind, text }),
      onEnd: (ending) => this.#client.notify('terminal/end', { view, ...ending }),
    });
    const hangUp = (): void => {
      if (hangsUp && terminals.all.includes(terminal)) void terminals.close(terminal.number);
    };
    this.#views.set(view, { terminal, viewer, hangUp });
    await terminal.attach(viewer);
  }

  async use(id: string, work: (terminal: Terminal, viewer: Viewer) => Promise<void>): Promise<void> {
    const view = this.#views.get(id);
    if (!view) throw new Failure('not_found', `There is no view ${id}.`);
    await work(view.terminal, view.viewer);
  }

  detach(id: string): void {
    const view = this.#views.get(id);
    this.#views.delete(id);
    view?.terminal.detach(view.viewer);
  }

  detachAll(): void {
    this.#closed = true;
    for (const [id, { hangUp }] of this.#views) {
      this.detach(id);
      hangUp();
    }
  }
}
