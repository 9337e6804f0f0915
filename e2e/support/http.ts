import { once } from 'node:events';
import { request } from 'node:http';

/** Starts a fixture on loopback, and gives its port. */
export async function listenOnLoopback(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** Sends one request to a fixture's port, with the path exactly as given. */
export async function sendHttpRequest(port, path, { body = undefined, ...options } = {}) {
  const [response] = await once(
    request({ host: '127.0.0.1', port, path, agent: false, ...options }).end(body),
    'response',
  );
  const bytes = Buffer.concat(await response.toArray());
  return { status: response.statusCode, headers: response.headers, text: bytes.toString(), bytes, response };
}
