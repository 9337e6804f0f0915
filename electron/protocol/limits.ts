const MB = 1024 * 1024;

/** These are the limits that the manual states. Sizes are in bytes. */
export const LIMITS = {
  rpcMessage: 128 * MB,
  prompt: MB,
  reason: 20_000,
  /** This counts the characters of a plan that waits for the user. */
  plan: 100_000,
  rulePattern: 2_000,
  toolArguments: 4 * MB,
  /** Linux allows 128 KiB in one argument, and a command is one argument of bash. */
  command: 120_000,
  /** This counts characters, each of which may take three bytes of a command. */
  setUpScript: 30_000,
  /** This many characters of one tool result reach the model and the chat. */
  toolResult: 30_000,
  /** `read_file` and `edit_file` open no larger file. */
  textFile: 16 * MB,
  /** No larger file is shown as a diff. */
  diffFile: 2 * MB,
  /** This limits an attachment, or a file that the agent offers. */
  taskFile: 500 * MB,
  /** The bytes of a larger attachment are not stored before it is sent, so a reload keeps only its name. */
  draftFile: 32 * MB,
  attachmentsPerMessage: 50,
  modelServers: 100,
  schedules: 200,
  foldersPerTask: 32,
  pathsPerFolder: 500_000,
  /** A larger file goes into a copy only if the user lets it in by name. */
  copiedFile: 8192 * MB,
  /** This limits the depth of a path that the task creates. */
  folderDepth: 100,
  collectedFile: 8192 * MB,
  /**
   * This limits the text and reasoning of one model reply. The longest that models write, 128,000 tokens, is about 0.5
   * MB.
   */
  replyText: 2 * MB,
  /** This limits a whole reply, and leaves room for a tool call of the largest size. */
  reply: 8 * MB,
  /** Every call is stored, even a refused one, so their number is limited. */
  callsPerReply: 256,
  callsPerStep: 64,
  subagentDepth: 2,
  subagentsPerTurn: 16,
} as const;
