import type { Server } from 'node:http';
import type { Duplex } from 'node:stream';
import pLimit from 'p-limit';
import { Failure, getErrorMessage } from '../../../protocol/failure.ts';
import type { Route } from '../../../protocol/network.ts';
import { settlesWithin } from '../../base/abort.ts';
import type { RouteSettings } from '../../sandbox/sandbox.ts';
import { GUEST_SCRIPTS, type Sandbox } from '../../sandbox/sandbox.ts';
import { buildGuestRouteSettings } from './guest-settings.ts';
import { createRelay, type OpenRoute } from './relay.ts';
import { getRoutePort } from './table.ts';

const INSTALL_TIMEOUT_MS = 30_000;

export interface RouteListenersOptions {
  sandbox: Sandbox;
  routes(): Route[];
  open: OpenRoute;
  /** Hands a guest's connection to a server, unless the connection limit is reached. */
  admit(server: Server, guest: Duplex, from: number): void;
}

/** Keeps a running sandbox's route ports and its git, npm and pip settings in step with its task's routes. */
export class RouteListeners {
  readonly #options: RouteListenersOptions;
  readonly #listening = new Map<number, Disposable>();
  readonly #queue = pLimit(1);
  #installed = JSON.stringify(buildGuestRouteSettings([]));

  constructor(options: RouteListenersOptions) {
    this.#options = options;
  }

  /** Returns a sentence for each thing that went wrong. */
  update(): Promise<string[]> {
    return this.#queue(async () => {
      const problems: string[] = [];
      const attempt = async (what: string, work: Promise<void>): Promise<void> => {
        const noted = work.catch((error) => void problems.push(`${what} ${getErrorMessage(error)}`));
        if (!(await settlesWithin(noted, INSTALL_TIMEOUT_MS))) problems.push(`${what} It did not answer.`);
      };
      const routes = this.#options.routes();
      for (const [port, listener] of this.#listening) {
        if (routes.some((route) => getRoutePort(route) === port)) continue;
        listener[Symbol.dispose]();
        this.#listening.delete(port);
      }
      for (const route of routes)
        await attempt(`The route ${route.name} is not open in the sandbox.`, this.#listen(getRoutePort(route)));
      await attempt("The sandbox's git, npm and pip were not told of the routes.", this.#install(routes));
      return this.#options.sandbox.isAlive ? problems : [];
    });
  }

  async #listen(port: number): Promise<void> {
    if (this.#listening.has(port)) return;
    const { sandbox, routes, open, admit } = this.#options;
    const relay = createRelay(() => routes().find((route) => getRoutePort(route) === port), open);
    this.#listening.set(port, await sandbox.listen(port, (guest, from) => admit(relay, guest, from)));
  }

  async #install(routes: readonly Route[]): Promise<void> {
    const settings = buildGuestRouteSettings(routes);
    if (JSON.stringify(settings) === this.#installed) return;
    const { layout } = this.#options.sandbox;
    await (layout?.setRoutes ? layout.setRoutes(settings) : this.#installAsRoot(settings));
    this.#installed = JSON.stringify(settings);
  }

  async #installAsRoot(settings: RouteSettings): Promise<void> {
    const argv = ['/usr/bin/sudo', '-n', 'sh', `${GUEST_SCRIPTS}/routes`, settings.git, settings.npm, settings.shell];
    const { stdin, stdout, stderr, exit } = await this.#options.sandbox.spawn(argv, '/');
    stdin.end();
    stdout.resume();
    stderr.resume();
    if ((await exit) !== 0) throw new Failure('sync_failed', 'Its disk may be full.');
  }
}
