import type { WireFormat } from '../../../../protocol/agents.ts';
import { isObject } from '../../../base/json.ts';
import { PlanEntry, type ToolCall } from '../messages.ts';
import type { ModelRoute } from '../relay/route.ts';
import { markDiffs } from './mark-diffs.ts';
import type { AgentProfile } from './profile.ts';

const PROVIDER = 'guesthouse';
const MAX_OUTPUT_TOKENS = 32_000;

/** These packages are built into the program, so none is downloaded. */
const CLIENTS: Record<WireFormat, { npm: string; path: string }> = {
  chat: { npm: '@ai-sdk/openai-compatible', path: '/v1' },
  responses: { npm: '@ai-sdk/openai', path: '/v1' },
  messages: { npm: '@ai-sdk/anthropic', path: '/v1' },
  gemini: { npm: '@ai-sdk/google', path: '/v1beta' },
};

const CONFIG = {
  autoupdate: false,
  share: 'disabled',
  snapshot: false,
  // Language servers and formatters would be downloaded and run unasked.
  lsp: false,
  formatter: false,
  agent: { title: { disable: true } },
  permission: {
    bash: 'ask',
    edit: 'ask',
    read: 'ask',
    grep: 'ask',
    webfetch: 'ask',
    external_directory: 'allow',
    websearch: 'deny',
    // A subagent's permission requests never reach the client, so it would wait forever.
    task: 'deny',
  },
};

/** What it keeps of conversations in its data folder, beside its sign-in. */
const HISTORY = [
  'opencode.db',
  'opencode.db-shm',
  'opencode.db-wal',
  'log',
  'plans',
  'snapshot',
  'storage',
  'tool-output',
];

const PLUGIN_LOCK = { packages: { '': { dependencies: { '@opencode-ai/plugin': '*' } } } };

function getRouteConfig({ origin, token, format, model, contextSize }: ModelRoute): object {
  const { npm, path } = CLIENTS[format];
  const limit = { context: contextSize, output: Math.min(MAX_OUTPUT_TOKENS, Math.floor(contextSize / 4)) };
  const models = { [model]: { limit, modalities: { input: ['text', 'image'], output: ['text'] } } };
  return {
    model: `${PROVIDER}/${model}`,
    small_model: `${PROVIDER}/${model}`,
    enabled_providers: [PROVIDER],
    provider: { [PROVIDER]: { npm, options: { baseURL: origin + path, apiKey: token }, models } },
  };
}

/** A patch's diffs do not tell a deleted file from an emptied one, but its input does. */
function normalizeCall(call: ToolCall): ToolCall {
  const files: unknown = isObject(call.rawInput) && call.rawInput.files;
  if (!Array.isArray(files)) return call;
  const deleted = files.filter(isObject).flatMap(({ type, filePath }) => (type === 'delete' ? [filePath] : []));
  return markDiffs(call, ({ path }) => (deleted.includes(path) ? 'delete' : null));
}

/** The plan is the input of its tool `todowrite`. A step that it has cancelled is left out. */
function readPlan({ kind, rawInput }: ToolCall): PlanEntry[] | null {
  if (kind !== 'other' || !isObject(rawInput) || !Array.isArray(rawInput.todos)) return null;
  return rawInput.todos.flatMap((todo) => PlanEntry.safeParse(todo).data ?? []);
}

export const opencode: AgentProfile = {
  launch({ programs, home, folders, route }) {
    const instructions = folders.map((folder) => `${folder}/AGENTS.md`);
    return {
      command: [`${programs}/node_modules/.bin/opencode`, 'acp'],
      variables: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...CONFIG, instructions, ...(route && getRouteConfig(route)) }),
        OPENCODE_DISABLE_AUTOUPDATE: '1',
        OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
        OPENCODE_DISABLE_MODELS_FETCH: '1',
        // A project's settings could allow tools and load plugins. This also hides AGENTS.md, which `instructions` restores.
        OPENCODE_DISABLE_PROJECT_CONFIG: '1',
      },
      // At each start it downloads a package for writing plugins, unless these files say that it is there.
      files: {
        [`${home}/.config/opencode/node_modules/.keep`]: '',
        [`${home}/.config/opencode/package-lock.json`]: JSON.stringify(PLUGIN_LOCK),
      },
    };
  },
  historyPaths: HISTORY.map((name) => `.local/share/opencode/${name}`),
  normalizeCall,
  readPlan,
};
