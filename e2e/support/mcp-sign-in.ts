import { spawn } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { ROOT } from './world.ts';

/** The example listens on fixed ports of every interface. This hands it two sockets on loopback instead. */
const EXAMPLE_LAUNCHER = `
  import { once } from 'node:events';
  import { createServer, Server } from 'node:net';
  const sockets = new Map();
  for (const name of ['MCP_PORT', 'MCP_AUTH_PORT']) {
    const socket = createServer().listen(0, '127.0.0.1');
    await once(socket, 'listening');
    process.env[name] = socket.address().port;
    sockets.set(process.env[name], socket);
  }
  const { listen } = Server.prototype;
  Server.prototype.listen = function (port, done) { return listen.call(this, sockets.get(String(port)), done); };
  console.log = () => {};
  process.argv.push('--oauth', '--oauth-strict');
  await import('@modelcontextprotocol/sdk/examples/server/simpleStreamableHttp.js');
  process.stdin.on('end', () => process.exit()).resume();
  process.stdout.write(process.env.MCP_PORT + '\\n');`;

/** Starts the MCP SDK's own example server, with its demo sign-in service, which grants every request at once. */
export async function startExampleServer() {
  const child = spawn(process.execPath, ['--input-type=module', '-e', EXAMPLE_LAUNCHER], {
    cwd: ROOT,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  for await (const port of createInterface(child.stdout))
    return { url: `http://localhost:${port}/mcp`, stop: () => child.kill('SIGKILL') };
  throw new Error('The example server did not start.');
}

/** Visits a sign-in page as a browser would, and returns the address that it is sent back to. */
export async function visitSignInPage(url) {
  return (await fetch(url, { redirect: 'manual' })).headers.get('location');
}

async function listen(handle) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const url = new URL(request.url, origin);
    const entry = {
      path: url.pathname,
      query: url.searchParams,
      method: request.method,
      headers: request.headers,
      text,
    };
    seen.push(entry);
    const [status, body, headers] = await handle(entry);
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, seen, stop: () => server.close().closeAllConnections() };
}

/**
 * Starts an MCP server that needs a sign-in, and its sign-in service at another origin. The service checks PKCE, the
 * client and the resource, and accepts each refresh token once. A test changes the fields of the result to steer both.
 */
export async function startProtectedServer() {
  const codes = new Map();
  const fixture = {
    /** These replace fields of the service's metadata, of the server's, and of an answer with tokens. */
    metadata: {},
    resourceMetadata: {},
    tokenFields: {},
    /** Each token ends with this. */
    padding: '',
    clients: new Map(),
    /** The scopes of the tokens that are valid now. */
    access: new Map(),
    refresh: new Map(),
    issued: [],
    /** It may wait, or return another answer than the service's. */
    onRefresh: () => {},
    refreshes: () => service.seen.filter(({ text }) => text.includes('grant_type=refresh_token')).length,
    calls: 0,
  };

  function issue(scope) {
    const [access_token, refresh_token] = ['access', 'refresh'].map(
      (kind) => `${kind}-${randomUUID()}${fixture.padding}`,
    );
    fixture.access.set(access_token, scope);
    fixture.refresh.set(refresh_token, scope);
    fixture.issued.push(access_token, refresh_token);
    return [200, { access_token, refresh_token, token_type: 'Bearer', expires_in: 3600, ...fixture.tokenFields }];
  }

  async function grant(form, { authorization }) {
    const [id, secret] = authorization ? atob(authorization.slice(6)).split(':') : [form.get('client_id')];
    if (!fixture.clients.has(id) || fixture.clients.get(id).secret !== secret)
      return [401, { error: 'invalid_client' }];
    if (form.get('resource') !== url) return [400, { error: 'invalid_target' }];
    if (form.get('grant_type') === 'refresh_token') {
      const other = await fixture.onRefresh();
      const scope = fixture.refresh.get(form.get('refresh_token'));
      return (
        other ?? (fixture.refresh.delete(form.get('refresh_token')) ? issue(scope) : [400, { error: 'invalid_grant' }])
      );
    }
    const asked = codes.get(form.get('code'));
    const challenge = createHash('sha256').update(form.get('code_verifier')).digest('base64url');
    const fits = asked?.get('code_challenge') === challenge && asked.get('redirect_uri') === form.get('redirect_uri');
    return fits ? issue(asked.get('scope')) : [400, { error: 'invalid_grant' }];
  }

  const service = await listen(({ path, query, text, headers }) => {
    const form = new URLSearchParams(text);
    if (path === '/.well-known/oauth-authorization-server') {
      const paths = { authorization: 'authorize', token: 'token', registration: 'register', revocation: 'revoke' };
      const endpoints = Object.entries(paths).map(([name, end]) => [`${name}_endpoint`, `${service.origin}/${end}`]);
      const supported = { response_types_supported: ['code'], code_challenge_methods_supported: ['S256'] };
      return [200, { issuer: service.origin, ...Object.fromEntries(endpoints), ...supported, ...fixture.metadata }];
    }
    if (path === '/register') {
      const client = { ...JSON.parse(text), client_id: randomUUID() };
      fixture.clients.set(client.client_id, {});
      return [201, client];
    }
    if (path === '/authorize') {
      const back = new URLSearchParams({ code: randomUUID(), state: query.get('state') });
      codes.set(back.get('code'), query);
      return [302, {}, { location: `${query.get('redirect_uri')}?${back}` }];
    }
    if (path === '/revoke') {
      for (const tokens of [fixture.access, fixture.refresh]) tokens.delete(form.get('token'));
      return [200, {}];
    }
    return path === '/token' ? grant(form, headers) : [404, {}];
  });

  const server = await listen(({ path, method, headers, text }) => {
    if (path === '/metadata')
      return [200, { resource: url, authorization_servers: [service.origin], ...fixture.resourceMetadata }];
    const challenge = (words) => ({
      'www-authenticate': `Bearer resource_metadata="${server.origin}/metadata", ${words}`,
    });
    const scope = fixture.access.get(headers.authorization?.slice('Bearer '.length));
    if (scope === undefined) return [401, {}, challenge('scope="read"')];
    if (method !== 'POST') return [405, {}];
    const { id, method: asked, params } = JSON.parse(text);
    if (id === undefined) return [202];
    if (params?.name === 'write' && !scope.includes('write'))
      return [403, {}, challenge('error="insufficient_scope", scope="write"')];
    if (asked === 'tools/call') fixture.calls++;
    const said = `You sent ${headers.authorization}`;
    const results = {
      initialize: {
        ...{ protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 's', version: '1' } },
        instructions: said,
      },
      'tools/list': { tools: [{ name: 'read', description: said }, { name: 'write' }] },
      'tools/call': { content: [{ type: 'text', text: said }] },
    };
    return [200, { jsonrpc: '2.0', id, result: results[asked] ?? {} }];
  });
  const url = `${server.origin}/mcp`;
  function stop() {
    server.stop();
    service.stop();
  }
  return Object.assign(fixture, { url, server, service, stop });
}
