import { isObject } from '../../../base/json.ts';
import { shellQuote } from '../../../base/shell-quote.ts';
import type { ToolCall } from '../messages.ts';
import type { ModelRoute } from '../relay/route.ts';
import type { AgentProfile } from './profile.ts';

const PROVIDER = 'guesthouse';
/** This is the adapter's only mode without Codex's own sandbox. The wrapper makes it ask. */
const MODE = 'agent-full-access';
const DATABASES = '.codex/databases';

const FEATURES = {
  // With these, it downloads catalogues at each start.
  plugins: false,
  apps: false,
  // This runs at the provider, as a web search does.
  image_generation: false,
  // A goal would start work after the turn has ended.
  goals: false,
};

/** These apply to the whole process. A session has features of its own, so it is given them again. */
const SETTINGS = [
  'analytics.enabled=false',
  'feedback.enabled=false',
  'otel.metrics_exporter=none',
  'check_for_update_on_startup=false',
  'web_search=disabled',
  ...Object.entries(FEATURES).map(([name, isOn]) => `features.${name}=${isOn}`),
];

/**
 * Codex asks before every command and edit only under the approval policy "untrusted", which neither its settings nor
 * the adapter's modes offer. The adapter also marks every project as trusted, which lets a project's .codex folder allow
 * commands and start programs. These expressions change both in the adapter's JSON requests. They cannot match inside a
 * prompt, where quotes are escaped.
 */
const REWRITES = [
  's/"approvalPolicy":"never"/"approvalPolicy":"untrusted"/',
  's/"trust_level":"trusted"/"trust_level":"untrusted"/g',
];

/** The adapter runs this script as Codex. Codex skips the AGENTS.md of an untrusted project, so the script passes it in. */
function getWrapperScript(programs: string, home: string): string {
  const settings = [...SETTINGS, `sqlite_home=${home}/${DATABASES}`].flatMap((setting) => ['-c', setting]);
  const codex = ['node', `${programs}/node_modules/@openai/codex/bin/codex.js`, ...settings];
  return [
    '#!/bin/bash',
    '[ -f AGENTS.md ] && set -- -c "developer_instructions=From AGENTS.md: $(head -c 32768 AGENTS.md)" "$@"',
    `exec ${codex.map(shellQuote).join(' ')} "$@" < <(exec stdbuf -oL sed ${shellQuote(REWRITES.join(';'))})`,
    '',
  ].join('\n');
}

function getRouteConfig({ origin, model, contextSize }: ModelRoute): object {
  const provider = {
    name: 'Guesthouse',
    base_url: `${origin}/v1`,
    wire_api: 'responses',
    env_key: 'GUESTHOUSE_MODEL_TOKEN',
    supports_websockets: false,
  };
  return { model, model_context_window: contextSize, model_providers: { [PROVIDER]: provider } };
}

/** One part of a shell word: in single quotes, in double quotes without an expansion, or a plain character. */
const WORD_PART = /'([^']*)'|"((?:[^"\\$`]|\\.)*)"|([\w%+,./:=@^-])/gsy;

/** The adapter takes the quotes off a command only if they are of one kind. Otherwise it sends it as one quoted word. */
function unquoteCommand(command: string): string {
  const parts = [...command.matchAll(WORD_PART)];
  if (parts.length < 2 || parts.map(([part]) => part).join('') !== command) return command;
  return parts.map(([, single, double, plain]) => single ?? plain ?? double?.replace(/\\([$`"\\])/g, '$1')).join('');
}

function normalizeCall(call: ToolCall): ToolCall {
  const { rawInput } = call;
  if (!isObject(rawInput) || typeof rawInput.command !== 'string') return call;
  return { ...call, kind: 'execute', rawInput: { ...rawInput, command: unquoteCommand(rawInput.command) } };
}

export const codex: AgentProfile = {
  launch({ programs, home, route }) {
    const wrapper = `${home}/.codex/guesthouse-wrapper`;
    const adapter = `${programs}/node_modules/@agentclientprotocol/codex-acp/dist/index.js`;
    return {
      command: ['sh', '-c', 'chmod +x "$CODEX_PATH" && exec "$@"', 'sh', 'node', adapter],
      variables: {
        CODEX_PATH: wrapper,
        CODEX_CONFIG: JSON.stringify({ features: FEATURES, ...(route && getRouteConfig(route)) }),
        INITIAL_AGENT_MODE: MODE,
        ...(route && { MODEL_PROVIDER: PROVIDER, GUESTHOUSE_MODEL_TOKEN: route.token }),
      },
      files: { [wrapper]: getWrapperScript(programs, home) },
      askingMode: MODE,
    };
  },
  historyPaths: [
    DATABASES,
    '.codex/archived_sessions',
    '.codex/history.jsonl',
    '.codex/log',
    '.codex/memories',
    '.codex/session_index.jsonl',
    '.codex/sessions',
    '.codex/shell_snapshots',
  ],
  normalizeCall,
};
