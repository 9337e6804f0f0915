// Stands in for llama-server. Its "model" is a file of ggufOf (local.ts), which says how to behave and where the mock is.
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';

const option = (name) => process.argv[process.argv.indexOf(name) + 1];
const {
  upstream,
  key,
  failure,
  tools = true,
  hangs,
} = JSON.parse(readFileSync(option('--model'), 'latin1').split('\n')[1]);
if (failure) {
  console.error(failure);
  process.exit(1);
}

let asked = 0;
createServer((request, response) => {
  const answer = (status, value) => response.writeHead(status).end(JSON.stringify(value));
  if (request.headers.authorization !== `Bearer ${process.env.LLAMA_API_KEY}`) return answer(401, {});
  if (hangs || ++asked === 1) return answer(503, { error: { message: 'Loading model' } });
  if (request.url === '/props') return answer(200, { chat_template_caps: { supports_tool_calls: tools } });
  if (request.url === '/v1/self') return answer(200, { pid: process.pid, argv: process.argv, env: process.env });
  if (request.url === '/v1/endless') return response.write('flowing');
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  request.pipe(
    forward(new URL(request.url, upstream), { method: 'POST', headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    ),
  );
}).listen(option('--host'));
