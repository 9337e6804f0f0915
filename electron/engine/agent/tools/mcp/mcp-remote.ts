import type { ServerDefinition } from '../../../../protocol/mcp.ts';
import { findSecrets } from './secrets/find.ts';

const MCP_REMOTE = /^(.*\/)?mcp-remote(@[\w.^~-]+)?$/;
const RUNNER_WORDS = /^((.*\/)?(npx|bunx|pnpx|pnpm|yarn|npm)|dlx|exec|--|-y|--yes|-q|--quiet)$/;
/** These flags do not affect which server is reached or what it may do. */
const HARMLESS_FLAGS = /^(--allow-http|--debug|--silent|--enable-proxy|\d+)$/;

/** Returns the arguments of mcp-remote if that is the program that the command runs, and otherwise null. */
export function getMcpRemoteArguments(words: readonly string[]): string[] | null {
  const at = words.findIndex((word) => !RUNNER_WORDS.test(word));
  return MCP_REMOTE.test(words[at] ?? '') ? words.slice(at + 1) : null;
}

/**
 * Turns an mcp-remote command into a remote server if the command would bring a secret into the sandbox. mcp-remote
 * only relays messages to a URL, which the engine can reach itself. A command with a flag that we cannot reproduce,
 * such as a tool filter, stays a command.
 */
export function unwrapMcpRemote(definition: ServerDefinition): ServerDefinition {
  if (definition.type !== 'stdio') return definition;
  const { command, args, env, timeout } = definition;
  const words = getMcpRemoteArguments([command, ...args]);
  if (!words) return definition;
  const headers: Record<string, string> = {};
  let [url, transport] = ['', ''];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word === '--transport') transport = words.shift() ?? '';
    else if (word === '--header') {
      const [name = '', ...value] = (words.shift() ?? '').split(':');
      // mcp-remote expands its own variables in a header, so we do the same.
      headers[name.trim()] = value
        .join(':')
        .replace(/\$\{(\w+)\}/g, (whole, variable: string) =>
          Object.hasOwn(env, variable) ? `${env[variable]}` : whole,
        )
        .trim();
    } else if (!url && /^https?:\/\//.test(word)) url = word;
    else if (!HARMLESS_FLAGS.test(word)) return definition;
  }
  const hasSecret = Object.keys(headers).length > 0 || findSecrets(definition).length > 0;
  if (!url || !hasSecret || URL.parse(url)?.username) return definition;
  return { type: transport === 'sse-only' ? 'sse' : 'http', url, headers, timeout };
}
