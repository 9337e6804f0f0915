const MB = 1024 * 1024;

/** Every stated limit. Sizes are in bytes. */
export const LIMITS = {
  rpcMessage: 128 * MB,
  prompt: MB,
  reason: 20_000,
  rulePattern: 2_000,
  toolArguments: 4 * MB,
  /** Linux allows 128 KiB in one argument, and a command is one argument of bash. */
  command: 120_000,
  /** Characters, each of which may take three bytes of a command. */
  setUpScript: 30_000,
  /** Characters of one tool result that reach the model and the chat. */
  toolResult: 30_000,
  /** The largest file that `read_file` and `edit_file` open. */
  textFile: 16 * MB,
  /** The largest file that is shown as a diff. */
  diffFile: 2 * MB,
  /** An attachment, or a file that the agent offers. */
  handover: 500 * MB,
  attachmentsPerMessage: 50,
  modelServers: 100,
  foldersPerTask: 32,
  pathsPerFolder: 500_000,
  /** Of a path that the task makes. */
  folderDepth: 100,
  collectedFile: 8192 * MB,
  /** The text and reasoning of one reply of a model. The longest that models write, 128,000 tokens, is about 0.5 MB. */
  replyText: 2 * MB,
  /** All of one reply, which has room for a call of the largest size. */
  reply: 8 * MB,
  /** Each call is written down, even one that is refused. */
  callsPerReply: 256,
  callsPerStep: 64,
  subagentDepth: 2,
  subagentsPerTurn: 16,
} as const;
