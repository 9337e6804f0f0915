import type { McpServer } from '../../../../protocol/mcp.ts';
import { describeWithheldSecrets } from './secrets/launch.ts';
import { isSignInNeed } from './sign-in/errors.ts';
import type { CachedStatus } from './status-cache.ts';
import type { StoredMcpServer } from './stored-servers.ts';

/** Returns what clients are shown of a server. */
export function buildServerView(
  { revision: _, ...server }: StoredMcpServer,
  { catalog, ...status }: CachedStatus,
  hasTokens: boolean,
): McpServer {
  const tools = catalog?.tools.map(({ name, description }) => ({ name, description })) ?? null;
  const [ifRefused, otherwise] = hasTokens ? (['lapsed', 'active'] as const) : (['needed', null] as const);
  return {
    ...server,
    ...status,
    problem: describeWithheldSecrets(server.secrets) ?? status.problem,
    tools,
    prompts: (catalog?.prompts ?? []).map(({ name, description }) => ({
      name: `${server.name}:${name}`,
      description,
    })),
    instructions: catalog?.instructions ?? '',
    signIn: isSignInNeed(status.problem) ? ifRefused : otherwise,
    notes: catalog?.notes ?? [],
  };
}
