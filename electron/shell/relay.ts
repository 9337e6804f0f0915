import type { Socket } from 'node:net';
import type { BrowserWindow, WebContents } from 'electron';
import { connectOrStartEngine, wasEngineStopped } from '../client/engine.ts';
import { createHello, readLines } from '../client/session.ts';
import { Peer } from '../protocol/connection/peer.ts';
import { Failure, getErrorMessage } from '../protocol/failure.ts';
import { LIMITS } from '../protocol/limits.ts';
import { CHANNELS } from './channels.ts';

const QUITTING = 'Guesthouse is quitting.';
const STOPPED = 'The engine was stopped.';

/** Carries messages between the page and the engine's socket, over one connection at a time. */
export class EngineRelay {
  readonly #appRoot: string;
  readonly #window: BrowserWindow;
  readonly #page: WebContents;
  #connection: { id: number; socket: Socket | null } | null = null;
  #ended = false;
  #hasConnected = false;
  #lacksDatabase = false;

  constructor(appRoot: string, window: BrowserWindow) {
    this.#appRoot = appRoot;
    this.#window = window;
    this.#page = window.webContents;
  }

  /** Whether the last attempt to connect failed on a database that is missing or damaged. */
  get lacksDatabase(): boolean {
    return this.#lacksDatabase;
  }

  /** Connects to the engine, starting it if needed. Resolves to an error message, or to null once connected. */
  async connect(id: unknown): Promise<string | null> {
    if (typeof id !== 'number') throw new Error('A link is named by a number.');
    if (this.#ended) return QUITTING;
    // A window that the user cannot see must not undo "guesthouse engine stop". After a crash it does start an engine.
    const isHidden = !this.#window.isVisible() && !this.#window.isMinimized();
    if (this.#hasConnected && isHidden && wasEngineStopped()) return STOPPED;
    this.#connection?.socket?.destroy();
    const connection: { id: number; socket: Socket | null } = { id, socket: null };
    this.#connection = connection;
    try {
      const socket = await this.#open(id);
      if (this.#connection === connection) connection.socket = socket;
      else socket.destroy();
      this.#hasConnected = true;
      this.#lacksDatabase = false;
      return null;
    } catch (error) {
      this.#lacksDatabase = error instanceof Failure && ['database_missing', 'database_damaged'].includes(error.code);
      return getErrorMessage(error);
    }
  }

  send(id: unknown, message: unknown): void {
    // Messages are separated by line breaks, so a line break inside one would split it in two.
    if (typeof message !== 'string' || message.length > LIMITS.rpcMessage || message.includes('\n')) {
      throw new Error('A message is one line of text.');
    }
    if (this.#connection && this.#connection.id === id) this.#connection.socket?.write(`${message}\n`);
  }

  /** Disconnects for good. Afterwards the page can no longer reconnect, and so cannot restart the engine. */
  end(): void {
    this.#ended = true;
    this.#connection?.socket?.destroy();
    this.#connection = null;
  }

  /**
   * The shell sends `client/hello` itself, because it holds API keys from the environment that the page must not see.
   */
  async #open(id: number): Promise<Socket> {
    const socket = await connectOrStartEngine(this.#appRoot);
    const helloPeer = new Peer((message) => socket.write(`${message}\n`));
    let greeted = false;
    readLines(socket, (line) => (greeted ? this.#sendToPage(CHANNELS.message, id, line) : helloPeer.receive(line)));
    socket.once('close', () => (greeted ? this.#sendToPage(CHANNELS.closed, id) : helloPeer.close()));
    try {
      await helloPeer.call('client/hello', createHello('app'));
    } catch (error) {
      socket.destroy();
      throw error;
    }
    greeted = true;
    return socket;
  }

  #sendToPage(channel: string, ...args: unknown[]): void {
    if (!this.#ended && !this.#page.isDestroyed()) this.#page.send(channel, ...args);
  }
}
