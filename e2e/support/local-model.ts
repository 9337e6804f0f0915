import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { shellQuote } from '../../electron/engine/base/shell-quote.ts';

/**
 * Returns bytes that begin like a GGUF model with a context of 8192 tokens. The fake server in llama.mjs reads
 * `behaviour` from them.
 */
export const createFakeGguf = (behaviour = {}, bytes = 100_000) =>
  Buffer.concat([
    Buffer.from(`GGUFllama.context_length\x04\0\0\0\0\x20\0\0\n${JSON.stringify(behaviour)}\n`, 'latin1'),
    randomBytes(bytes),
  ]);

export function writeProgram(folder, name, script) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return join(folder, name);
}

export const writeLlamaServer = (folder) =>
  writeProgram(
    folder,
    'llama-server',
    `exec ${shellQuote(process.execPath)} ${shellQuote(join(import.meta.dirname, 'llama.mjs'))} "$@"`,
  );

/**
 * Starts a model hub on loopback that, like the real one, describes a file and redirects the client to a storage
 * server. `files` holds contents by `OWNER/REPOSITORY/FILE`. Each function in `faults` handles one request to the
 * storage, and gets the response, the requested bytes, and a function that sends the usual headers.
 */
export async function startModelHub(files = {}) {
  const hub = { files, faults: [], claims: {}, requests: [] };
  const note = (where, { method, headers }) =>
    hub.requests.push({ where, method, range: headers.range, token: headers.authorization });
  const storage = createServer((request, response) => {
    note('storage', request);
    const whole = files[request.url.slice(1)];
    const from = Number(/\d+/.exec(request.headers.range ?? '0')[0]);
    const range = { 'content-range': `bytes ${from}-${whole.length - 1}/${whole.length}` };
    const begin = () => response.writeHead(from ? 206 : 200, from ? range : {});
    (hub.faults.shift() ?? (() => begin().end(whole.subarray(from))))(response, whole.subarray(from), begin);
  });
  const front = createServer((request, response) => {
    note('hub', request);
    const source = request.url.slice(1).replace('/resolve/main/', '/');
    if (!files[source]) return response.writeHead(404).end();
    response.writeHead(302, {
      location: `http://127.0.0.1:${storage.address().port}/${source}`,
      'x-linked-etag': `"${createHash('sha256').update(files[source]).digest('hex')}"`,
      'x-linked-size': files[source].length,
      ...hub.claims,
    });
    response.end();
  });
  for (const server of [storage, front]) await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(hub, {
    env: { HF_ENDPOINT: `http://127.0.0.1:${front.address().port}`, HF_TOKEN: '' },
    ranges: () => hub.requests.filter(({ where }) => where === 'storage').map(({ range }) => range),
    stop() {
      for (const server of [storage, front]) server.close().closeAllConnections();
    },
  });
}

/** Returns a fault for the hub that sends `count` bytes and then stalls. */
export const stallAfter = (count) => (_response, bytes, begin) => begin().write(bytes.subarray(0, count));
