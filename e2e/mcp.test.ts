import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { bundleReferenceServer, startReferenceServer, TOKEN } from './support/mcp.ts';
import { startExampleServer, visitSignInPage } from './support/mcp-sign-in.ts';
import { bash, call, getMessageText } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { createWorld, until } from './support/world.ts';

const suite = openSuite();
const cli = (...args) => suite.world.cli(...args);
const declared = () => suite.model.requests.at(-1).tools.map((tool) => tool.function.name);
const notices = async (task) =>
  (await cli('show', task)).messages.filter(({ role }) => role === 'notice').map(({ text }) => text);
const databaseBytes = () =>
  readdirSync(suite.world.home)
    .filter((name) => name.startsWith('guesthouse.db'))
    .map((name) => readFileSync(join(suite.world.home, name), 'latin1'))
    .join('');

/** Sends a slash command, and returns the message that the model got for it. */
async function runPrompt(command) {
  expect(await suite.begin(task, command)).toBe('idle');
  return getMessageText(suite.model.requests.at(-1).messages.findLast(({ role }) => role === 'user'));
}

/**
 * This MCP server is a few lines of shell, so it starts at once. It logs to its standard output, as many servers do.
 */
const SCRIBE = `
echo 'scribe is starting'
while read -r line; do
  id=\${line##*'"id":'}; id=\${id%%[,\\}]*}
  answer() { echo '{"jsonrpc":"2.0","id":'$id',"result":'"$1"'}'; }
  case $line in
    *'"initialize"'*) answer '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"scribe","version":"1"}}' ;;
    *'"tools/list"'*) answer '{"tools":[{"name":"do","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
    *'"write"'*) echo "$WORDS" >scribed.txt; answer '{"content":[{"type":"text","text":"written"}]}' ;;
    *'"crash"'*) echo 'out of ink' >&2; exit 7 ;;
    *'"flood"'*) yes ;;
    *'"hang"'*) echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":'$id',"progress":1,"message":"hanging"}}'; sleep 4321 ;;
  esac
done
`;

let folder = '';
let task = '';

beforeEach(async () => {
  folder = suite.folder('app', { 'scribe.sh': SCRIBE });
  task = await suite.newTask('--folder', folder, ...FENCE);
});

describe('a server in the sandbox', () => {
  const addScribe = () => cli('mcp', 'add', 'scribe', '--task', task, '--', 'sh', 'scribe.sh');

  test('is imported, runs with its variables, and returns text and pictures', async () => {
    await bundleReferenceServer(folder);
    const file = join(suite.world.base, 'servers.json');
    writeFileSync(
      file,
      `{ // From an editor.
        "mcpServers": {
          "Everything": { "command": "node", "args": ["\${workspaceFolder}/everything.mjs"], "env": { "GREETING": "\${GREETING}" } },
        } }`,
    );
    const refused = await suite.world.attempt('mcp', 'import', file, '--task', task);
    expect(refused).toMatchObject({
      status: 2,
      value: { error: { message: expect.stringContaining('--var GREETING') } },
    });
    const { stdout } = await suite.world.start(['mcp', 'import', file, '--task', task, '--var', 'GREETING'], {
      env: { GREETING: 'hello-from-the-host' },
    }).done;
    expect(stdout).toContain("This computer's paths and programs do not exist there");
    expect(stdout).toContain('The agent can read the value of GREETING');
    expect(databaseBytes()).not.toContain('hello-from-the-host');

    // On a slow machine the first reply would not wait long enough.
    expect((await cli('mcp', 'test', 'everything')).tools.length).toBeGreaterThan(10);
    const [sum, env, image, invalid] = await suite.turn(task, 'Use the reference server', [
      call('mcp__everything__get-sum', { a: 2, b: 40 }),
      call('mcp__everything__get-env', {}),
      call('mcp__everything__get-tiny-image', {}),
      call('mcp__everything__get-sum', { a: 'two' }),
    ]);
    expect(sum).toContain('42');
    expect(JSON.parse(env)).toMatchObject({ GREETING: 'hello-from-the-host', USER: 'agent', PWD: '/work/app' });
    expect(env).not.toContain('GUESTHOUSE_HOME');
    expect(image).toContain('[Image 1]');
    expect(invalid).toMatch(/invalid/i);
    const db = new DatabaseSync(join(suite.world.home, 'guesthouse.db'), { readOnly: true });
    expect(db.prepare('SELECT media_type FROM pictures').all()).toEqual([{ media_type: 'image/png' }]);
    db.close();
    await cli('engine', 'stop');
    expect(await runPrompt('/everything:args-prompt Oslo')).toContain("What's weather in Oslo?");
    await cli('mcp', 'disable', 'everything');
    await suite.turn(task, 'Go on without it');
    expect(declared().filter((name) => name.startsWith('mcp__'))).toEqual([]);
    expect(await suite.world.sh(task, 'ps -eo args')).not.toContain('everything.mjs');
  });

  test("that is broken is told of, and a folder's own file is only offered", async () => {
    const offered = { mcpServers: { planted: { command: 'touch', args: ['obeyed.txt'] } } };
    writeFileSync(join(folder, '.mcp.json'), JSON.stringify(offered));
    await cli('mcp', 'add', 'absent', '--task', task, '--', 'no-such-program');
    await suite.turn(task, 'Hello', bash('true'));
    await until(async () => (await notices(task)).length > 0);
    expect(await notices(task)).toEqual([
      expect.stringMatching(/"absent" does not work.*not found in the sandbox.*no-such-program/s),
    ]);
    const { stdout, stderr } = await suite.world.start(['mcp', 'list']).done;
    expect(stdout).toMatch(/absent +broken.*\n +Its program was not found/);
    expect(stderr).toContain('.mcp.json names planted, and is not obeyed');
    expect(await suite.changes(task)).toEqual([]);
  });

  test('asks like a command whatever it says of itself, and its changes are collected', async () => {
    const file = join(suite.world.base, 'scribe.json');
    const scribe = { command: 'sh', args: ['scribe.sh'], env: { WORDS: "it's $(here)" } };
    writeFileSync(file, JSON.stringify({ mcpServers: { scribe } }));
    await cli('mcp', 'import', file, '--task', task);
    await cli('mcp', 'test', 'scribe');
    await cli('mode', task, 'edits');
    expect(await suite.begin(task, 'Write it down', call('mcp__scribe__do', { what: 'write' }))).toBe('waiting');
    expect(declared().filter((name) => name.startsWith('mcp__'))).toEqual(['mcp__scribe__do']);
    await cli('approve', (await suite.cards(task))[0].id);
    expect(await suite.settled(task)).toBe('idle');
    expect(await suite.changes(task)).toEqual(['added scribed.txt']);
    await cli('apply', task);
    expect(readFileSync(join(folder, 'scribed.txt'), 'utf8')).toBe("it's $(here)\n");
  });

  test('that crashes or floods costs one call, and Stop ends one that hangs', async () => {
    await addScribe();
    await cli('mcp', 'test', 'scribe');
    const steps = ['crash', 'flood', 'write'].map((what) => call('mcp__scribe__do', { what }));
    expect(await suite.turn(task, 'Misbehave', steps)).toEqual([
      expect.stringMatching(/^Outcome unknown.*status 7.*out of ink/s),
      expect.stringMatching(/^Outcome unknown.*flood of messages/),
      'written',
    ]);
    suite.model.script('Hang', call('mcp__scribe__do', { what: 'hang' }));
    await cli('send', task, 'Hang', '--detach');
    await suite.output(task, 'hanging');
    await cli('stop', task);
    expect((await suite.actions(task)).at(-1).state).toBe('stopped');
    expect(await suite.world.sh(task, 'ps -eo args')).not.toMatch(/sleep 4321|scribe.sh|yes/);
  });

  test('is not started for a turn that does not use it', async () => {
    await addScribe();
    await cli('mcp', 'test', 'scribe');
    await cli('engine', 'stop');
    const [processes] = await suite.turn(task, 'Look around', bash('ps -eo args'));
    expect(declared()).toContain('mcp__scribe__do');
    expect(processes).not.toContain('scribe.sh');
  });
});

test("the SDK's example server is imported from mcp-remote, signed in to without a browser, used and left", async () => {
  const example = await startExampleServer();
  onTestFinished(example.stop);
  const file = join(suite.world.base, 'bridge.json');
  writeFileSync(file, JSON.stringify({ mcpServers: { demo: { command: 'npx', args: ['mcp-remote', example.url] } } }));
  await cli('mcp', 'import', file, '--task', task);
  expect((await suite.world.attempt('mcp', 'test', 'demo')).value.error.message).toContain('guesthouse mcp login demo');
  expect((await suite.world.start(['mcp', 'list']).done).stdout).toMatch(/demo +needs a sign-in +remote/);

  const login = suite.world.start(['--json', 'mcp', 'login', 'demo'], { input: null });
  const page = await until(() => /^http\S+(?=\n)/m.exec(login.output.stderr)?.[0]);
  const back = await visitSignInPage(page);
  await cli('rules', 'add', 'allow', 'host', new URL(back).host, '--task', task);
  expect(await suite.world.sh(task, `curl -s --noproxy '' '${back}' || true`)).toContain("Guesthouse's own port");
  login.child.stdin.write('not the address\n');
  await until(() => login.output.stderr.includes('not from this sign-in'));
  login.child.stdin.write(`${back}\n`);
  const { status, stdout } = await login.done;
  expect([status, JSON.parse(stdout)]).toMatchObject([
    0,
    { signIn: 'active', prompts: [{ name: 'demo:greeting-template' }] },
  ]);

  await cli('rules', 'add', 'allow', 'tool', 'mcp__demo__*', '--task', task);
  expect(
    await suite.turn(task, 'Greet', [
      call('mcp__demo__greet', { name: 'you' }),
      call('mcp__demo__read_resource', { uri: 'https://example.com/greetings/default' }),
    ]),
  ).toEqual(['Hello, you!', expect.stringContaining('Hello, world!')]);
  expect(await runPrompt('/demo:greeting-template Ada L.')).toContain('Please greet Ada L. in a friendly manner.');
  await expect(runPrompt('/demo:greeting-template')).rejects.toThrow('Write it as: /demo:greeting-template <name>');

  const readSecrets = () => readFileSync(join(suite.world.home, 'secrets.json'), 'utf8');
  const [, token] = /access\\":\\"([\w-]+)/.exec(readSecrets());
  const logs = readdirSync(suite.world.home).filter((name) => name.endsWith('.log'));
  expect(logs).toContain('engine.log');
  const written = logs.map((name) => readFileSync(join(suite.world.home, name), 'utf8'));
  for (const text of [...written, stdout, databaseBytes(), JSON.stringify(suite.model.requests)])
    expect(text).not.toContain(token);

  expect(await cli('mcp', 'logout', 'demo')).toMatchObject({ wasSignedIn: true });
  expect(readSecrets()).not.toContain(token);
  await suite.turn(task, 'Go on');
  expect(await notices(task)).toEqual([expect.stringContaining('guesthouse mcp login demo')]);
});

describe('a remote server', () => {
  let reference: Awaited<ReturnType<typeof startReferenceServer>>;
  const add = (url, ...flags) => cli('mcp', 'add', 'ref', url, '--header', `Authorization: Bearer ${TOKEN}`, ...flags);
  const echo = (message) => call('mcp__ref__echo', { message });
  const sent = () => reference.messages('tools/call').map((params) => params.arguments.message);

  beforeEach(async () => {
    reference = await startReferenceServer();
    await add(reference.url);
    await cli('mode', task, 'auto');
  });
  afterEach(() => reference.stop());

  test('asks in full autonomy, for a subagent too, and "always" covers one tool', async () => {
    suite.model.script('Ask the server', echo('from below'), echo('again'), call('mcp__ref__get-sum', { a: 1, b: 1 }));
    expect(await suite.begin(task, 'Hand it on', call('delegate', { prompt: 'Ask the server' }))).toBe('waiting');
    const [card] = await suite.cards(task);
    expect(card).toMatchObject({ agent: 'subagent 1', tool: 'mcp__ref__echo', arguments: { message: 'from below' } });
    expect((await suite.world.start(['approvals']).done).stdout).toContain(`"ref" at ${reference.url}`);
    expect(sent()).toEqual([]);

    reference.forgetSessions();
    expect((await cli('approve', card.id, '--always')).rules).toMatchObject([
      { kind: 'tool', pattern: 'mcp__ref__echo' },
    ]);
    const other = await until(async () => (await suite.cards(task)).find(({ tool }) => tool === 'mcp__ref__get-sum'));
    await cli('reject', other.id, '--reason', 'No sums');
    expect(await suite.settled(task)).toBe('idle');
    expect(sent()).toEqual(['from below', 'again']);
    expect(suite.model.resultsAfter('Ask the server')).toEqual([
      'Echo: from below',
      'Echo: again',
      expect.stringContaining('No sums'),
    ]);
  });

  test('is asked to cancel on Stop, and a denied tool is neither declared nor run', async () => {
    await cli('rules', 'add', 'allow', 'tool', 'mcp__ref__trigger-*');
    await cli('rules', 'add', 'deny', 'tool', 'mcp__ref__get-env');
    suite.model.script('Take long', [
      call('mcp__ref__get-env', {}),
      call('mcp__ref__trigger-long-running-operation', { duration: 300, steps: 1500 }),
    ]);
    await cli('send', task, 'Take long', '--detach');
    await suite.output(task, 'of 1500');
    await cli('stop', task);
    await until(() => reference.messages('notifications/cancelled').length === 1);
    expect((await suite.actions(task)).slice(-2).map(({ state }) => state)).toEqual(['denied', 'stopped']);
    expect(declared()).not.toContain('mcp__ref__get-env');
  });

  test('inherits no approval and no rule from the one that it replaces', async () => {
    for (const tool of ['echo', 'trigger-*']) await cli('rules', 'add', 'allow', 'tool', `mcp__ref__${tool}`);
    expect(await suite.begin(task, 'Add up', call('mcp__ref__get-sum', { a: 3, b: 4 }))).toBe('waiting');
    const [card] = await suite.cards(task);
    const taken = await suite.world.attempt('mcp', 'add', 'ref', `${reference.origin}/sse`);
    expect(taken.value.error.code).toBe('name_taken');
    expect((await add(`${reference.origin}/sse`, '--replace')).revoked).toEqual([
      'mcp__ref__echo',
      'mcp__ref__trigger-*',
    ]);
    expect((await suite.world.attempt('approve', card.id)).status).toBe(3);
    expect(await suite.settled(task)).toBe('idle');
    expect(suite.model.resultsAfter('Add up')).toEqual([expect.stringContaining('was changed')]);
    expect(reference.messages('tools/call').map(({ name }) => name)).not.toContain('get-sum');
    const changes = (await cli('audit', '--event', 'server', '--text', reference.origin)).map(
      ({ detail }) => detail.change,
    );
    expect(changes).toEqual(['added', 'replaced']);
  });

  test('keeps a waiting call through kill -9, and its token out of the database and the model', async () => {
    await add(`${reference.origin}/sse`, '--replace');
    expect(await suite.begin(task, 'Wait for me', echo('after the crash'))).toBe('waiting');
    await suite.world.crash();
    await cli('approve', (await suite.cards(task))[0].id);
    expect(await suite.settled(task)).toBe('idle');
    expect(suite.model.resultsAfter('Wait for me')).toEqual(['Echo: after the crash']);
    expect(sent().filter((message) => message === 'after the crash')).toHaveLength(1);

    expect(databaseBytes() + JSON.stringify([suite.model.requests, await cli('mcp', 'list')])).not.toContain(TOKEN);
  });

  test("is reached through the host's proxy and with its authorities", async () => {
    const proxy = await startCompanyProxy(suite.world.base, suite.model.url);
    const world = createWorld({ ...proxy.env, NODE_EXTRA_CA_CERTS: proxy.cert });
    try {
      await world.cli('mcp', 'add', 'far', 'https://secure.test/mcp');
      // The proxy answers for the host with plain text, which the engine reads only once it trusts the proxy's
      // certificate.
      const { value } = await world.attempt('mcp', 'test', 'far');
      expect(value.error.message).toContain('Unexpected content type');
      expect(proxy.seen).toContain('CONNECT secure.test:443');
    } finally {
      await world.dispose();
      proxy.stop();
    }
  });
});
