import type { ToolCall } from '../messages.ts';
import type { ModelRoute } from '../relay/route.ts';
import { markDiffs } from './mark-diffs.ts';
import type { AgentProfile } from './profile.ts';

/** System settings outrank a project's. Gemini CLI reads them only if root owns the file and all folders above it. */
const SYSTEM_SETTINGS = '/run/guesthouse-gemini/settings.json';

/** Gemini CLI assumes this context size, and by default compacts at half of it. */
const ASSUMED_CONTEXT_SIZE = 1_048_576;

const ASKING_TOOLS = ['run_shell_command', 'replace', 'write_file', 'read_file', 'read_many_files', 'grep_search'];

const EXCLUDED_TOOLS = [
  // These run at the provider, where no host is approved. Its direct fetch refuses the addresses that a sandbox sees.
  'google_web_search',
  'web_fetch',
  // A subagent has no way to ask the client.
  'invoke_agent',
];

/** An administrator's policy outranks the tools that a project's settings allow. */
const POLICY = `[[rule]]
toolName = ${JSON.stringify(ASKING_TOOLS)}
decision = "ask_user"
priority = 999
`;

const SETTINGS = {
  general: {
    enableAutoUpdate: false,
    enableAutoUpdateNotification: false,
    // It would otherwise delete a session after 30 days.
    sessionRetention: { enabled: false },
    plan: { enabled: false },
  },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  tools: {
    exclude: EXCLUDED_TOOLS,
    sandbox: false,
    discoveryCommand: '',
    callCommand: '',
    // In a terminal, each line of output would be padded and wrapped.
    shell: { enableInteractiveShell: false },
  },
  experimental: { enableAgents: false },
  // A project's hooks and MCP servers would run unasked.
  hooksConfig: { enabled: false },
  mcp: { serverCommand: '' },
  advanced: { ignoreLocalEnv: true },
  security: { toolSandboxing: false, disableYoloMode: true },
};

/** This takes the settings' file as $0. No setting turns MCP off, so it allows only a server with a random name. */
const START_SCRIPT = [
  `sudo install -D -m 644 "$0" ${SYSTEM_SETTINGS}`,
  'mkdir -p "$TMPDIR"',
  // The settings name this variable. If they chose a sign-in that is not there, it would prompt on its ACP output.
  'export GEMINI_SIGN_IN="$([ -s ~/.gemini/oauth_creds.json ] && echo oauth-personal)"',
  'exec "$@" --allowed-mcp-server-names="$(cat /proc/sys/kernel/random/uuid)"',
].join(' && ');

function getSettings(folders: readonly string[], route: ModelRoute | null): object {
  const settings = { ...SETTINGS, context: { includeDirectories: folders.slice(1) } };
  if (!route) return { ...settings, security: { ...SETTINGS.security, auth: { selectedType: '$GEMINI_SIGN_IN' } } };
  return {
    ...settings,
    model: { compressionThreshold: Math.min(route.contextSize / ASSUMED_CONTEXT_SIZE, 1) / 2 },
    security: { ...SETTINGS.security, auth: { selectedType: 'gemini-api-key' } },
  };
}

function normalizeCall(call: ToolCall): ToolCall {
  // Gemini CLI sends no input with a call. The title of a command is the command itself.
  if (call.kind === 'execute' && call.title) return { ...call, rawInput: { command: call.title } };
  // It marks the emptying of a file as a deletion.
  return markDiffs(call, () => null);
}

export const gemini: AgentProfile = {
  launch({ programs, home, folders, route }) {
    const settings = `${home}/.gemini/guesthouse-settings.json`;
    const policy = `${home}/.gemini/guesthouse-policy.toml`;
    const program = ['node', `${programs}/node_modules/@google/gemini-cli/bundle/gemini.js`];
    const flags = [
      '--acp',
      '--approval-mode=default',
      '--admin-policy',
      policy,
      ...(route ? [`--model=${route.model}`] : []),
    ];
    return {
      command: ['sh', '-c', START_SCRIPT, settings, ...program, ...flags],
      variables: {
        GEMINI_CLI_SYSTEM_SETTINGS_PATH: SYSTEM_SETTINGS,
        GEMINI_CLI_NO_RELAUNCH: 'true',
        // It reads GEMINI.md only in a trusted folder.
        GEMINI_CLI_TRUST_WORKSPACE: 'true',
        // After a failed request, it saves the whole conversation in the temporary folder.
        TMPDIR: `${home}/.gemini/tmp/.system`,
        ...(route && { GOOGLE_GEMINI_BASE_URL: route.origin, GEMINI_API_KEY: route.token }),
      },
      files: { [settings]: JSON.stringify(getSettings(folders, route)), [policy]: POLICY },
    };
  },
  // It saves what it is told to remember in GEMINI.md.
  historyPaths: ['.gemini/tmp', '.gemini/history', '.gemini/GEMINI.md'],
  normalizeCall,
};
