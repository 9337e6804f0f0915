// A small ACP agent on the protocol's SDK. It has no mind of its own: a prompt gives it its steps, as "steps: [JSON]".
// It keeps each session in ~/.test-agent, as a line of JSON for each prompt.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from '@agentclientprotocol/sdk';

const STATE = join(homedir(), '.test-agent');
const OPTIONS = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, optionId: kind, name: kind }));
const forever = () => new Promise(() => {});
let cancelled = new AbortController();

function readSession(id) {
  return readFileSync(join(STATE, id), 'utf8').split('\n').filter(Boolean).map(JSON.parse);
}

function findSteps(text) {
  return [...text.replace(/<recap>[\s\S]*<\/recap>/, '').matchAll(/steps: (\[.*\])$/gm)].flatMap(([, json]) =>
    JSON.parse(json),
  );
}

async function runCommand(command, onOutput) {
  const child = spawn('sh', ['-c', command], { stdio: ['ignore', 'pipe', 'ignore'] });
  let output = '';
  child.stdout.on('data', (data) => {
    output += data;
    onOutput(output);
  });
  const [status] = await once(child, 'close', { signal: cancelled.signal }).catch(() => [null]);
  return { status: status === 0 ? 'completed' : 'failed', output };
}

async function askModel(body) {
  const { OPENAI_BASE_URL, OPENAI_API_KEY, GUESTHOUSE_MODEL_NAME } = process.env;
  const reply = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${OPENAI_API_KEY}`, 'content-type': 'application/json' },
    body: JSON.stringify({ model: GUESTHOUSE_MODEL_NAME, ...body }),
  });
  const answer = await reply.json();
  return reply.ok ? answer.choices[0].message.content : `${reply.status}: ${answer.error.message}`;
}

function createSteps(client, sessionId) {
  const update = (fields) => client.notify('session/update', { sessionId, update: fields });
  const say = (text, sessionUpdate = 'agent_message_chunk') =>
    update({ sessionUpdate, content: { type: 'text', text } });
  async function call(
    fields,
    { unasked, impatient, options = OPTIONS },
    work = async () => ({ status: 'completed', output: '' }),
  ) {
    const toolCallId = randomUUID();
    const report = (status, text) =>
      update({
        sessionUpdate: 'tool_call_update',
        toolCallId,
        status,
        content: [{ type: 'content', content: { type: 'text', text } }],
      });
    await update({ sessionUpdate: 'tool_call', toolCallId, status: 'pending', ...fields });
    if (!unasked) {
      const answer = client.request('session/request_permission', { sessionId, toolCall: { toolCallId }, options });
      const { outcome } = impatient ? { outcome: { optionId: 'allow' } } : await answer;
      if (!outcome.optionId?.startsWith('allow')) {
        await report('failed', 'Refused.');
        // A real agent now waits for its model, and that leaves time for a cancellation to arrive.
        return once(cancelled.signal, 'abort', { signal: AbortSignal.timeout(500) }).catch(() => {});
      }
    }
    const { status, output } = await work((text) => report('in_progress', text));
    await report(status, output);
  }
  const steps = {
    say: (step) => say(step.say),
    think: (step) => say(step.think, 'agent_thought_chunk'),
    plan: (step) =>
      update({
        sessionUpdate: 'plan',
        entries: Object.entries(step.plan).map(([content, status]) => ({ content, status, priority: 'medium' })),
      }),
    run: (step) =>
      call({ title: step.run, kind: 'execute', rawInput: { command: step.run } }, step, (onOutput) =>
        runCommand(step.run, onOutput),
      ),
    write(step) {
      const content = Object.entries(step.write).map(([name, newText]) => ({
        type: 'diff',
        path: resolve(name),
        oldText: existsSync(name) ? readFileSync(name, 'utf8') : null,
        newText,
      }));
      return call({ title: 'Write', kind: 'edit', content }, step, async () => {
        for (const { path, newText } of content) writeFileSync(path, newText);
        return { status: 'completed', output: 'Written.' };
      });
    },
    call: (step) => call(step.call, step),
    together: (step) => Promise.all(step.together.map(take)),
    model: async (step) => say(await askModel({ messages: [{ role: 'user', content: step.model }], ...step.body })),
    print: (step) => process.stdout.write(`${step.print.repeat(step.times ?? 1)}\n`) && forever(),
    crash(step) {
      process.stderr.write(step.crash, () => process.exit(3));
      return forever();
    },
    hang: forever,
    end() {},
    fail(step) {
      throw new RequestError(step.code ?? -32603, step.fail);
    },
  };
  const take = (step) => steps[Object.keys(step)[0]](step);
  return take;
}

agent({ name: 'test-agent' })
  .onRequest('initialize', () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentCapabilities: { loadSession: !process.argv.includes('--no-load'), promptCapabilities: { image: true } },
  }))
  .onRequest('session/new', () => {
    const sessionId = randomUUID();
    mkdirSync(STATE, { recursive: true });
    writeFileSync(join(STATE, sessionId), '');
    return { sessionId };
  })
  .onRequest('session/load', async ({ params: { sessionId }, client }) => {
    const take = createSteps(client, sessionId);
    for (const _ of readSession(sessionId)) await take({ say: 'Replayed.' });
    return {};
  })
  .onRequest('session/prompt', async ({ params: { sessionId, prompt }, client }) => {
    cancelled = new AbortController();
    const text = prompt.map((block) => block.text ?? `<${block.mimeType}>`).join('');
    const earlier = readSession(sessionId);
    appendFileSync(join(STATE, sessionId), `${JSON.stringify({ text, pid: process.pid })}\n`);
    writeFileSync(join(STATE, 'latest'), sessionId);
    const repeats = text.includes('again, exactly as before') && earlier.length > 0;
    const take = createSteps(client, sessionId);
    const steps = findSteps(repeats ? earlier.at(-1).text : text);
    for (const step of steps) if (!cancelled.signal.aborted) await take(step);
    return { stopReason: cancelled.signal.aborted ? 'cancelled' : (steps.at(-1)?.end ?? 'end_turn') };
  })
  .onNotification('session/cancel', () => cancelled.abort())
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
