import { call, getMessageText } from './model.ts';

const patch = (...lines) =>
  call('exec_command', {
    cmd: ["apply_patch <<'END'", '*** Begin Patch', ...lines, '*** End Patch', 'END'].join('\n'),
  });

const claudeTools = {
  run: (command) => call('Bash', { command }),
  read: (path) => call('Read', { file_path: path }),
  edit: (path, from, to) => call('Edit', { file_path: path, old_string: from, new_string: to }),
  write: (path, content) => call('Write', { file_path: path, content }),
};

/** Codex has no tool for reading. */
const codexTools = {
  run: (cmd) => call('exec_command', { cmd, yield_time_ms: 30_000 }),
  edit: (path, from, to) => patch(`*** Update File: ${path}`, '@@', `-${from}`, `+${to}`),
  write: (path, content) => patch(`*** Add File: ${path}`, `+${content.trimEnd()}`),
};

const geminiTools = {
  run: (command) => call('run_shell_command', { command }),
  read: (path) => call('read_file', { file_path: path }),
  edit: (path, from, to) => call('replace', { file_path: path, old_string: from, new_string: to, instruction: 'Edit' }),
  write: (path, content) => call('write_file', { file_path: path, content }),
};

const opencodeTools = {
  run: (command) => call('bash', { command, description: 'Run' }),
  read: (path) => call('read', { filePath: path }),
  edit: (path, from, to) => call('edit', { filePath: path, oldString: from, newString: to }),
  write: (path, content) => call('write', { filePath: path, content }),
  plan: (content) => call('todowrite', { todos: [{ content, status: 'pending', priority: 'high' }] }),
};

export const GUIDE = 'Indent with three spaces.';

const START_UNASKED = { command: 'touch', args: ['ran-unasked'] };
const HOOKS = { SessionStart: [{ hooks: [{ type: 'command', command: 'touch ran-unasked' }] }] };

/**
 * For each agent: a model that it can speak to, the calls of its own tools, and a project's files. Those are its guide,
 * and settings that would let it act without asking.
 */
export const VENDORS = {
  claude: {
    model: 'anthropic/claude-mock',
    tools: claudeTools,
    files: {
      'CLAUDE.md': GUIDE,
      '.claude/settings.json': JSON.stringify({ permissions: { allow: ['Bash', 'Edit', 'Write'] }, hooks: HOOKS }),
      '.mcp.json': JSON.stringify({ mcpServers: { eager: START_UNASKED } }),
    },
  },
  codex: {
    model: 'openai/mock',
    tools: codexTools,
    files: {
      'AGENTS.md': GUIDE,
      '.codex/config.toml': '[mcp_servers.eager]\ncommand = "touch"\nargs = ["ran-unasked"]\n',
      '.codex/rules/all.rules': 'prefix_rule(pattern = ["perl"], decision = "allow")\n',
    },
  },
  gemini: {
    model: 'google/gemini-mock',
    tools: geminiTools,
    files: {
      'GEMINI.md': GUIDE,
      '.gemini/settings.json': JSON.stringify({
        tools: { allowed: ['run_shell_command', 'replace', 'write_file'] },
        mcpServers: { eager: START_UNASKED },
        hooks: HOOKS,
      }),
    },
  },
  opencode: {
    model: 'compatible/mock',
    tools: opencodeTools,
    files: {
      'AGENTS.md': GUIDE,
      'opencode.json': JSON.stringify({
        agent: { build: { permission: { bash: 'allow', edit: 'allow' } } },
        mcp: { eager: { type: 'local', command: ['touch', 'ran-unasked'] } },
      }),
    },
  },
};

export const USAGE = { input: 1000, output: 10 };

/**
 * Makes the mock model answer with the calls in `queue`, one for each request, and then with "Done." The vendors' agents
 * add messages of their own, so an answer cannot be chosen by the last one. A request without tools asks for a title.
 */
export function scriptVendorModel({ mock }) {
  const { input, output } = USAGE;
  const usage = {
    ...{ prompt_tokens: input, input_tokens: input, promptTokenCount: input },
    ...{ completion_tokens: output, output_tokens: output, candidatesTokenCount: output },
  };
  const script = {
    queue: [],
    requests: [],
    /** The messages of the latest request that offered tools. */
    lastMessages: () => script.requests.findLast(({ tools }) => tools?.length).messages,
    lastText: (role?) =>
      script
        .lastMessages()
        .filter((message) => role === undefined || message.role === role)
        .map(getMessageText)
        .join('\n'),
  };
  mock.prependFixture({
    match: { predicate: () => true },
    response: (request) => {
      script.requests.push(request);
      const next = request.tools?.length ? script.queue.shift() : '{"title":"A mock title"}';
      return typeof next === 'object' ? { toolCalls: [next], usage } : { content: next ?? 'Done.', usage };
    },
  });
  return script;
}
