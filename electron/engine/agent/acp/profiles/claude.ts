import { isObject } from '../../../base/json.ts';
import type { ToolCall } from '../messages.ts';
import type { ModelRoute } from '../relay/route.ts';
import { markDiffs } from './mark-diffs.ts';
import type { AgentProfile } from './profile.ts';

const NO_BACKGROUND_TRAFFIC = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: '1',
  DISABLE_AUTOUPDATER: '1',
  DISABLE_ERROR_REPORTING: '1',
  DISABLE_TELEMETRY: '1',
};

/** These outrank a project's settings, whose own permission rules and hooks are then ignored. */
const MANAGED_SETTINGS = {
  allowManagedHooksOnly: true,
  allowManagedPermissionRulesOnly: true,
  permissions: { ask: ['Bash', 'Monitor', 'Edit', 'Write', 'NotebookEdit', 'Read', 'Glob', 'Grep', 'WebFetch'] },
};

const DISALLOWED_TOOLS = [
  // This runs at the provider, where no host is approved.
  'WebSearch',
  // These would leave a worktree in the copy, or a mode in which the agent asks for less.
  'EnterWorktree',
  'EnterPlanMode',
  // These would start work after the turn has ended.
  'CronCreate',
  'ScheduleWakeup',
];

/** What it keeps of conversations in ~/.claude, beside its sign-in and settings. */
const HISTORY = [
  'agent-memory',
  'debug',
  'file-history',
  'history.jsonl',
  'paste-cache',
  'plans',
  'projects',
  'session-env',
  'sessions',
  'shell-snapshots',
  'tasks',
  'tmp',
  'todos',
];

function getRouteVariables({ origin, token, model, contextSize }: ModelRoute): Record<string, string> {
  return {
    ANTHROPIC_BASE_URL: origin,
    ANTHROPIC_API_KEY: token,
    ANTHROPIC_MODEL: model,
    ANTHROPIC_DEFAULT_HAIKU_MODEL: model,
    ANTHROPIC_DEFAULT_SONNET_MODEL: model,
    ANTHROPIC_DEFAULT_OPUS_MODEL: model,
    CLAUDE_CODE_SUBAGENT_MODEL: model,
    CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(contextSize),
    // Compatible servers do not know the deferred tools that a tool search needs.
    ENABLE_TOOL_SEARCH: 'false',
    // The advisor is a second model that the provider runs.
    CLAUDE_CODE_DISABLE_ADVISOR_TOOL: '1',
  };
}

/** The diff of an edit holds one match, even if the edit replaces them all. */
function normalizeCall(call: ToolCall): ToolCall {
  return isObject(call.rawInput) && call.rawInput.replace_all === true ? markDiffs(call, () => 'replace_all') : call;
}

export const claude: AgentProfile = {
  launch({ programs, home, folders, route }) {
    const variables = {
      ...NO_BACKGROUND_TRAFFIC,
      // The output of commands is kept here.
      CLAUDE_CODE_TMPDIR: `${home}/.claude/tmp`,
      ...(route && getRouteVariables(route)),
    };
    const options = {
      additionalDirectories: folders.slice(1),
      allowDangerouslySkipPermissions: false,
      disallowedTools: DISALLOWED_TOOLS,
      // A project's .mcp.json would start programs unasked.
      strictMcpConfig: true,
      managedSettings: MANAGED_SETTINGS,
      settings: {
        // The `env` of a project's settings outranks the process's variables, but not these.
        env: variables,
        sandbox: { enabled: false },
        // The preflight would send Anthropic the name of each host that is fetched.
        skipWebFetchPreflight: true,
      },
    };
    return {
      command: ['node', `${programs}/node_modules/@agentclientprotocol/claude-agent-acp/dist/index.js`],
      variables,
      sessionMeta: { claudeCode: { options } },
      askingMode: 'default',
    };
  },
  historyPaths: HISTORY.map((name) => `.claude/${name}`),
  normalizeCall,
};
