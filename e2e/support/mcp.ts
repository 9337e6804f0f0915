import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer as createReference } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { build } from 'esbuild';
import { CLI, ROOT } from './world.ts';

export const TOKEN = 'token-5d1f0c9e77ab';

const BUNDLE_OPTIONS = {
  absWorkingDir: ROOT,
  bundle: true,
  minify: true,
  platform: 'node',
  format: 'esm',
  banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
} as const;

/** Bundles MCP's reference server as one file, so that a sandbox can run it without a network. */
export async function bundleReferenceServer(folder) {
  const entryPoints = ['@modelcontextprotocol/server-everything/dist/transports/stdio.js'];
  await build({ ...BUNDLE_OPTIONS, entryPoints, outfile: join(folder, 'everything.mjs') });
}

/**
 * Bundles a typical MCP server, which calls a service with a token. The server also saves its environment and arguments
 * to a file.
 */
export async function bundleTrackerServer(folder) {
  const contents = `
    import { writeFileSync } from 'node:fs';
    import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
    import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
    const { TRACKER_URL, TRACKER_TOKEN } = process.env;
    writeFileSync('/tmp/tracker.json', JSON.stringify([process.env, process.argv]));
    const server = new McpServer({ name: 'tracker', version: '1' });
    server.registerTool('whoami', {}, async () => {
      const response = await fetch(TRACKER_URL + '/me', { headers: { authorization: 'Bearer ' + TRACKER_TOKEN } });
      return { content: [{ type: 'text', text: await response.text() }] };
    });
    await server.connect(new StdioServerTransport());`;
  await build({ ...BUNDLE_OPTIONS, stdin: { contents, resolveDir: ROOT }, outfile: join(folder, 'tracker.mjs') });
}

/** Starts an HTTP server on loopback that records each request. `handle` also gets the parsed body. */
export async function startRecordingServer(handle) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const body = text ? JSON.parse(text) : undefined;
    seen.push({ method: request.method, url: request.url, headers: request.headers, body });
    await handle(request, response, body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    seen,
    messages: (method) => seen.filter(({ body }) => body?.method === method).map(({ body }) => body.params),
    stop: () => server.close().closeAllConnections(),
  };
}

/**
 * Serves the reference server, which requires TOKEN, at /mcp and with the older transport at /sse. The server's own
 * launcher is not used, because it would listen on every interface.
 */
export async function startReferenceServer() {
  const sessions = new Map();
  const cleanUps = [];
  async function serve(transport) {
    const { server, cleanup } = createReference();
    cleanUps.push(() => cleanup(transport.sessionId));
    await server.connect(transport);
    return transport;
  }
  const http = await startRecordingServer(async (request, response, body) => {
    const { pathname, searchParams } = new URL(request.url, 'http://localhost');
    const id = request.headers['mcp-session-id'] ?? searchParams.get('sessionId');
    if (request.headers.authorization !== `Bearer ${TOKEN}`) return response.writeHead(401).end();
    if (pathname === '/sse' && request.method === 'GET') {
      const transport = new SSEServerTransport('/messages', response);
      sessions.set(transport.sessionId, transport);
      return serve(transport);
    }
    if (pathname === '/messages') return sessions.get(id).handlePostMessage(request, response, body);
    if (pathname !== '/mcp' || (id && !sessions.has(id))) return response.writeHead(404).end();
    const transport =
      sessions.get(id) ??
      (await serve(
        new StreamableHTTPServerTransport({
          sessionIdGenerator: () => crypto.randomUUID(),
          onsessioninitialized: (made) => sessions.set(made, transport),
        }),
      ));
    await transport.handleRequest(request, response, body);
  });
  function stop() {
    for (const cleanUp of cleanUps) cleanUp();
    http.stop();
  }
  return { ...http, url: `${http.origin}/mcp`, forgetSessions: () => sessions.clear(), stop };
}

/** Connects the real MCP client library to `guesthouse mcp`, as an outside agent does. */
export async function connectExternalAgent(world, args, name = 'Test Editor', options = {}) {
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [CLI, 'mcp', ...args],
    env: world.env,
    cwd: world.base,
    stderr: 'ignore',
  });
  const client = new Client({ name, version: '1' }, options);
  await client.connect(transport);
  /** Calls a tool and returns the text of its result. A failure's text begins with "error: ". */
  async function use(tool, input = {}, request = {}) {
    const { content, isError } = await client.callTool(
      { name: tool, arguments: input },
      { timeout: 200_000, ...request },
    );
    return `${isError ? 'error: ' : ''}${content[0].text}`;
  }
  return { client, use, pid: transport.pid };
}
