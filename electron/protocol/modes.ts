import * as z from 'zod';

export const Mode = z.enum(['ask', 'edits', 'sandbox', 'auto']);
export type Mode = z.infer<typeof Mode>;

export const DEFAULT_MODE: Mode = 'sandbox';

/** `server` is a tool of an MCP server in the sandbox, and `remote` is a tool of an MCP server reached over HTTP. */
export type ActionClass =
  'read' | 'delegate' | 'edit' | 'command' | 'server' | 'remote' | 'search' | 'network' | 'packages' | 'apply';

export interface ModeDefinition {
  label: string;
  summary: string;
  /** These classes of action run without approval. All others ask. */
  runs: readonly ActionClass[];
}

/** The gate decides by this table. The mode picker and the model's system prompt are generated from it too. */
export const MODES: Record<Mode, ModeDefinition> = {
  ask: {
    label: 'Ask first',
    summary: 'Reads freely. Asks before every edit, command and new host, and before changing your folder.',
    runs: ['read', 'delegate'],
  },
  edits: {
    label: 'Edit the copy',
    summary:
      'Reads and edits its copy freely. Asks before every command and new host, and before changing your folder.',
    runs: ['read', 'delegate', 'edit'],
  },
  sandbox: {
    label: 'Work in the sandbox',
    summary:
      'Edits and runs commands freely on its copy. Asks before reaching a new host, and before changing your folder.',
    runs: ['read', 'delegate', 'edit', 'command', 'server'],
  },
  auto: {
    label: 'Full autonomy',
    summary:
      'Works and installs packages freely, then applies its changes to your folder without asking. You can undo them. Asks before reaching any other host.',
    runs: ['read', 'delegate', 'edit', 'command', 'server', 'packages', 'apply'],
  },
};

/** The floor is what is refused in every mode, whatever the rules say. */
export const ALWAYS_REFUSED: readonly string[] = [
  "Changing anything outside the connected folders, apart from the sandbox's own files",
  'Changing a read-only folder, or anything inside .git',
  'The agent changing rules, modes or settings',
];

/** These changes need a person's yes in every mode. */
export const ALWAYS_ASKS: readonly string[] = [
  'Deleting over 50 files, or over half of a folder of ten or more',
  'Files that your computer runs or obeys by itself, such as editor tasks, hooks, CI workflows and ignore files',
  'A link that points out of the folder',
  'An overwrite that could not be undone',
];

/** Returns the warning on the approval card of an MCP call. The caller appends the server's address or command. */
export function describeMcpCaution({ name, remote }: { name: string; remote: boolean }): string {
  return remote
    ? `Approving sends this out of the sandbox, and Guesthouse cannot undo what it does. It goes to the MCP server "${name}" at`
    : `It goes to the MCP server "${name}", which runs in the sandbox as`;
}

function describeNetworkGrant(args: Record<string, unknown>): string {
  if ('route' in args)
    return args.access === 'read only'
      ? 'Approving lets this task read as you at this address, with your credential.'
      : 'Approving lets this task act as you at this address, with your credential, and send it anything.';
  if ('hosts' in args)
    return 'A page in the browser wants these hosts. Rejecting closes them to this task. Approving lets it send anything to each, your files included.';
  return 'packageSources' in args
    ? 'Approving opens all these package sources to this task. Anyone can publish there, so they are a possible way out for your files.'
    : 'Approving lets this task send anything to this host, your files included.';
}

/** Returns the warning on the approval card of a network host. */
export function describeNetworkCaution(action: { arguments: Record<string, unknown> }): string {
  return `${describeNetworkGrant(action.arguments)} That holds for all its programs, whichever command the sandbox reports here.`;
}
