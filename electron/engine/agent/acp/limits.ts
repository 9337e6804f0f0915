const MB = 1024 * 1024;

/** What an ACP agent may send. Beyond these, it is ended and the turn fails. */
export const ACP_LIMITS = {
  messageBytes: 16 * MB,
  /** Messages between two requests of ours. A reply comes in one message for every few characters. */
  messagesPerRequest: 1_000_000,
  /** Replies, thoughts, plans and calls that one turn adds to the chat. */
  entriesPerTurn: 20_000,
  /** The characters of all those. */
  charactersPerTurn: 128 * MB,
  /** Calls that have begun and not ended. */
  openCalls: 256,
  /** The characters in the reports on those calls. */
  openCallCharacters: 64 * MB,
  /** Linux takes no longer path. A call that names one is refused, and the turn goes on. */
  pathBytes: 4096,
  /** While one of its calls runs, an agent may be silent this many times as long as otherwise. */
  silenceFactorInCall: 12,
} as const;
