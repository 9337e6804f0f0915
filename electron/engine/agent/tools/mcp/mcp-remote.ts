import * as z from 'zod';
import { type ServerDefinition, SignInOptions } from '../../../../protocol/mcp.ts';
import { parseJson } from '../../../base/json.ts';

const MCP_REMOTE = /^(.*\/)?mcp-remote(@[\w.^~-]+)?$/;
const RUNNER_WORDS = /^((.*\/)?(npx|bunx|pnpx|pnpm|yarn|npm)|dlx|exec|--|-y|--yes|-q|--quiet)$/;
/** These flags do not affect which server is reached or what it may do. */
const HARMLESS_FLAGS = /^(--allow-http|--debug|--silent|--enable-proxy)$/;

const ClientInfo = z.object({ client_id: z.string(), client_secret: z.string().optional() });
const ClientMetadata = z.strictObject({ scope: z.string() });

/** Returns the arguments of mcp-remote if that is the program that the command runs, and otherwise null. */
export function getMcpRemoteArguments(words: readonly string[]): string[] | null {
  const at = words.findIndex((word) => !RUNNER_WORDS.test(word));
  return MCP_REMOTE.test(words[at] ?? '') ? words.slice(at + 1) : null;
}

/**
 * Turns an mcp-remote command into a remote server. mcp-remote only signs in and relays messages to a URL, which
 * the engine can do itself without a secret or a token entering the sandbox. A command with a flag that we cannot reproduce,
 * such as a tool filter, stays a command.
 */
export function unwrapMcpRemote(definition: ServerDefinition): ServerDefinition {
  if (definition.type !== 'stdio') return definition;
  const { command, args, env, timeout } = definition;
  const words = getMcpRemoteArguments([command, ...args]);
  if (!words) return definition;
  const headers: Record<string, string> = {};
  const oauth: SignInOptions = {};
  let [url, transport, port] = ['', '', ''];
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
    } else if (word === '--static-oauth-client-info') {
      const client = parseJson(words.shift() ?? '', ClientInfo);
      if (!client) return definition;
      Object.assign(oauth, { clientId: client.client_id, clientSecret: client.client_secret || undefined });
    } else if (word === '--static-oauth-client-metadata') {
      const metadata = parseJson(words.shift() ?? '', ClientMetadata);
      if (!metadata) return definition;
      oauth.scope = metadata.scope;
    } else if (word === '--auth-timeout') words.shift();
    else if (/^\d+$/.test(word)) port = word;
    else if (!url && /^https?:\/\//.test(word)) url = word;
    else if (!HARMLESS_FLAGS.test(word)) return definition;
  }
  // An app that was registered for mcp-remote has this redirect address.
  if (oauth.clientId && port) oauth.redirect = `http://localhost:${port}/oauth/callback`;
  if (!url || URL.parse(url)?.username || !SignInOptions.safeParse(oauth).success) return definition;
  const type = transport === 'sse-only' ? 'sse' : 'http';
  return { type, url, headers, timeout, ...(Object.keys(oauth).length > 0 && { oauth }) };
}
