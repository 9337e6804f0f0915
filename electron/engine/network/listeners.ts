import type { IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Route } from '../../protocol/network.ts';
import { PROXY_PORT, type Sandbox } from '../sandbox/sandbox.ts';
import type { NetworkTarget } from './address-guard.ts';
import { BROWSER_PROXY_PORT } from './browser-hosts.ts';
import { createProxy, type GetTunnelOptions } from './proxy.ts';
import { RouteListeners } from './routes/listeners.ts';
import type { Upstream } from './upstream.ts';

export const MAX_CONNECTIONS = 256;

/** Finds the command in the sandbox that opened a connection. */
export type FindCommand = () => Promise<string | null>;

export interface ListenerHandlers {
  connect(target: NetworkTarget, asTunnel: boolean, signal: AbortSignal, findCommand: FindCommand): Promise<Upstream>;
  getTunnelOptions: GetTunnelOptions;
  listRoutes(): Route[];
  openRoute(
    route: Route,
    request: IncomingMessage,
    signal: AbortSignal,
    findCommand: FindCommand,
  ): Promise<{ socket: Socket; secret: string }>;
}

/** The ports that the engine serves in one running sandbox: the proxy, the browser's proxy and the routes. */
export class SandboxListeners {
  readonly routes: RouteListeners;
  readonly #sandbox: Sandbox;
  readonly #handlers: ListenerHandlers;
  /** Each open connection of the guest, with the port that it comes from. */
  readonly #guests = new Map<Duplex, number>();

  constructor(sandbox: Sandbox, handlers: ListenerHandlers) {
    this.#sandbox = sandbox;
    this.#handlers = handlers;
    this.routes = new RouteListeners({
      sandbox,
      admit: (server, guest, from) => this.#admit(server, guest, from),
      routes: handlers.listRoutes,
      open: (route, request, signal) =>
        handlers.openRoute(route, request, signal, () => this.#findCommand(request.socket)),
    });
  }

  serveProxy(): Promise<void> {
    return this.#listen(PROXY_PORT, () => {});
  }

  /** `screen` sees each target first, and refuses one by throwing. */
  serveBrowserProxy(screen: (target: NetworkTarget) => void): Promise<void> {
    return this.#listen(BROWSER_PROXY_PORT, screen);
  }

  closeConnections(): void {
    for (const guest of this.#guests.keys()) guest.destroy();
  }

  async #listen(port: number, screen: (target: NetworkTarget) => void): Promise<void> {
    const proxy = createProxy(async (target, asTunnel, guest, signal) => {
      screen(target);
      return this.#handlers.connect(target, asTunnel, signal, () => this.#findCommand(guest));
    }, this.#handlers.getTunnelOptions);
    await this.#sandbox.listen(port, (guest, from) => this.#admit(proxy, guest, from));
  }

  #admit(server: Server, guest: Duplex, from: number): void {
    guest.on('error', () => {}).once('close', () => this.#guests.delete(guest));
    if (this.#guests.set(guest, from).size > MAX_CONNECTIONS) guest.destroy();
    else server.emit('connection', guest);
  }

  #findCommand(guest: Duplex): Promise<string | null> {
    return this.#sandbox.findCommandByPort(this.#guests.get(guest) ?? 0);
  }
}
