// One decider in a race: connects as the app does, prints a line, decides when its input ends, and prints the answer.
import { readFileSync } from 'node:fs';
import { createConnection } from 'node:net';
import { createInterface } from 'node:readline';

const [home, id, fingerprint, decision] = process.argv.slice(2);
const socket = createConnection(JSON.parse(readFileSync(`${home}/engine.json`, 'utf8')).socket);
const answers = createInterface({ input: socket })[Symbol.asyncIterator]();

async function call(method, params) {
  socket.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
  return JSON.parse((await answers.next()).value);
}

await call('client/hello', { protocol: 1, client: 'app', variables: {} });
console.log('ready');
await process.stdin.toArray();
const { error } = await call('approval/decide', { id, fingerprint, decision });
console.log(JSON.stringify(error ? { code: error.data.code, message: error.message } : {}));
socket.destroy();
