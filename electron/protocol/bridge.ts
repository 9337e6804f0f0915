/** All that the preload offers the page, as `window.guesthouse`. A browser has no bridge. */
export interface Bridge {
  /**
   * Connects to the engine, starting it if need be, and ends any earlier connection. Resolves to null once messages
   * may be sent, or to a sentence that says why not.
   */
  connect(onMessage: (message: string) => void, onClose: () => void): Promise<string | null>;
  /** One JSON-RPC message. */
  send(message: string): void;
  /** The system's folder picker. Null when it is cancelled. */
  pickFolder(): Promise<string | null>;
}
