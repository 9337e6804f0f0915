import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { sendHttpRequest } from './http.ts';
import { bash, call, getMessageText } from './model.ts';
import { openSuite } from './suite.ts';
import { viewTerminal } from './terminal.ts';
import { addRoute, SECRET } from './upstreams.ts';
import { filesIn, git, until } from './world.ts';

function listHostCommandLines() {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    } catch {
      return [];
    }
  });
}

export interface Backend {
  /** This names the group of tests. */
  title: string;
  isolation: 'vm' | 'container' | 'fence' | 'none';
  /** A running task's `sandbox.mechanism` must match this. */
  mechanism: RegExp;
  /** The model's instructions must contain this description of its computer. */
  told: string;
  /** These environment variables make the engine choose this back end. */
  variables?: Record<string, string>;
  /** Runs once, before any task is made on the suite's folder. */
  setUp?(suite: ReturnType<typeof openSuite>, folder: string): Promise<void>;
  /** Defines further tests, which may use the shared task of the suite. */
  moreTests?(suite: ReturnType<typeof openSuite>): void;
}

/** On a fresh computer, a container's image has yet to be imported. */
const SET_UP_MS = 900_000;

const WEB_SERVER = `import socket
server = socket.create_server(('127.0.0.1', 0))
while True:
    client, _ = server.accept()
    client.recv(4096)
    client.sendall(b'HTTP/1.0 200 OK\\r\\n\\r\\nserved inside')
    client.close()
`;

const MCP_SERVER = `import json, sys
for line in sys.stdin:
    message = json.loads(line)
    result = {
        'initialize': {'protocolVersion': '2025-06-18', 'capabilities': {'tools': {}}, 'serverInfo': {'name': 'x', 'version': '1'}},
        'tools/list': {'tools': [{'name': 'peek', 'inputSchema': {'type': 'object'}}]},
        'tools/call': {'content': [{'type': 'text', 'text': open('notes.txt').readline()}]},
    }.get(message['method'])
    answer = {'result': result} if result else {'error': {'code': -32601, 'message': 'unknown'}}
    if 'id' in message:
        print(json.dumps({'jsonrpc': '2.0', 'id': message['id'], **answer}), flush=True)
`;

/** These tests say what every back end must do alike. They share a task, and each leaves its copy as it found it. */
export function describeContract({ title, isolation, mechanism, told, variables, setUp, moreTests }: Backend) {
  describe(title, () => {
    const suite = openSuite({ TZ: 'Asia/Calcutta', ...variables });
    let task: string;
    let folder: string;
    const site = createServer((request, response) => response.end(`${request.url} ${request.headers.authorization}`));

    const cli = (...args) => suite.world.cli(...args);
    const sh = (script) => suite.world.sh(task, script);
    /** Returns a random duration for `sleep`, by which the test can tell its process from all others on the host. */
    const oddSeconds = () => `9${randomBytes(4).readUInt32BE() % 1_000_000}`;
    const sleepers = async (seconds) =>
      Number(await sh(`cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -o '[s]leep ${seconds} ' | wc -l`));

    beforeAll(async () => {
      await once(site.listen(0, '127.0.0.1'), 'listening');
      folder = suite.world.folder('my project', {
        'notes.txt': 'one\n',
        'old.txt': 'old\n',
        'prices.csv': 'item,price\ntea,2\n',
        'tools/server.py': WEB_SERVER,
        'tools/mcp.py': MCP_SERVER,
        '.gitignore': 'dist/\n',
      });
      git(folder, 'init', '-q', '-b', 'main');
      git(folder, 'add', '.');
      git(folder, 'commit', '-qm', 'Begin');
      writeFileSync(join(folder, '.env'), 'TOKEN=withheld\n');
      await setUp?.(suite, folder);
    }, SET_UP_MS);
    afterAll(() => void site.close());

    beforeEach(async () => {
      suite.sharedTask ??= await suite.newTask('--folder', folder, '--isolation', isolation, '--mode', 'sandbox');
      task = suite.sharedTask;
    });
    afterEach(() => writeFileSync(join(folder, 'notes.txt'), 'one\n'));

    test('a command has its streams and its status, on a copy without what is withheld', async () => {
      const script = 'cat; cat notes.txt; ls -A | tr "\\n" " "; echo oops >/dev/stderr; exit 7';
      expect(await suite.world.start(['exec', task, '--', 'sh', '-c', script], { input: 'typed\n' }).done).toEqual({
        status: 7,
        stdout: 'typed\none\n.git .gitignore notes.txt old.txt prices.csv tools ',
        stderr: expect.stringMatching(/oops\n$/),
      });
      expect((await suite.world.start(['exec', task, '--', 'no-such-program']).done).status).toBe(127);
      expect(await sh('date +%z')).toBe('+0530\n');
      expect(await cli('show', task)).toMatchObject({
        isolation,
        sandbox: { mechanism: expect.stringMatching(mechanism) },
      });
    });

    test('the tools work on the copy, and the real folder changes only by an apply, which can be undone', async () => {
      const before = filesIn(folder);
      const attachment = join(suite.world.folder('mail', { 'brief.txt': 'attached words' }), 'brief.txt');
      suite.model.script(
        'Work',
        [
          call('edit_file', { path: 'notes.txt', old_text: 'one', new_text: 'two' }),
          call('write_file', { path: 'new/é file.txt', content: 'fresh\n' }),
          bash('rm old.txt; mkdir dist; echo built >dist/out; seq 30000'),
          call('search', { pattern: 'fresh' }),
          call('list_files', { path: 'new' }),
          call('write_file', { path: '../outside.txt', content: 'no' }),
        ],
        (results, request) => {
          const [, kept] = /All of it is in (.*\.log)/.exec(results[2]);
          const [attached] = /"[^"]*brief\.txt"/.exec(request.messages.map(getMessageText).join());
          return [bash(`wc -l <'${kept}'`), call('read_file', { path: JSON.parse(attached) })];
        },
      );
      await cli('send', task, 'Work', '--attach', attachment);
      expect(suite.model.resultsAfter('Work').slice(3)).toEqual([
        'new/é file.txt:1:fresh',
        'new/é file.txt  (6 bytes)',
        expect.stringContaining('outside the connected folders'),
        '30000\n[Exit status 0]',
        expect.stringContaining('attached words'),
      ]);
      expect(getMessageText(suite.model.requests.at(-1).messages[0])).toContain(told);
      expect(suite.model.requests.at(-1).dates.at(-1)).toContain('Asia/Calcutta (UTC+05:30)');
      expect(await suite.changes(task)).toEqual(['added new/é file.txt', 'modified notes.txt', 'deleted old.txt']);
      expect(filesIn(folder)).toEqual(before);

      await cli('apply', task);
      await cli('apply', task, 'dist/out');
      expect(filesIn(folder)).toMatchObject({
        'notes.txt': 'two\n',
        'new/é file.txt': 'fresh\n',
        'dist/out': 'built\n',
      });
      await cli('undo', task);
      await cli('undo', task);
      expect(filesIn(folder)).toEqual(before);
      await cli('discard', task);
      await sh('rm -rf dist');
    });

    test('an edit on the host comes in, and a link is collected as a link, whatever it points at', async () => {
      const outside = suite.world.folder('outside', { 'secret.txt': 'not for the sandbox' });
      writeFileSync(join(folder, 'notes.txt'), 'from the host\n');
      expect(await sh(`cat notes.txt; ln -s '${outside}/secret.txt' file; ln -s '${outside}' tree`)).toBe(
        'from the host\n',
      );
      expect(await suite.changes(task)).toEqual(['added file', 'added tree']);
      expect(JSON.stringify(await cli('diff', task))).not.toContain('not for the sandbox');
      await cli('discard', task);
      expect([await sh('ls'), filesIn(outside)]).toEqual([
        'notes.txt\nold.txt\nprices.csv\ntools\n',
        { 'secret.txt': 'not for the sandbox' },
      ]);
    });

    test('its commits become a branch, and a changed table is compared', async () => {
      await sh('echo coffee,3 >>prices.csv; git commit -qm "Add coffee" prices.csv');
      const { branch } = await cli('branch', task);
      expect(git(folder, 'log', '--format=%B', `main..${branch}`)).toContain(
        'Add coffee\n\nCo-authored-by: Guesthouse agent',
      );
      const { peer, close } = await suite.world.connect();
      const [{ name, version }] = (await peer.call('changes/list', { task })).changes;
      const comparison = await peer.call('changes/compare', { task, name, version }).finally(close);
      expect([comparison.problem, JSON.stringify(comparison)]).toEqual([null, expect.stringContaining('coffee')]);
      await sh('git reset -q --hard HEAD^');
    });

    test('Stop ends a command with all its descendants, those that left its session too', async () => {
      const seconds = oddSeconds();
      suite.model.script('Hang', bash(`s=${seconds}; trap '' TERM HUP; (setsid sleep $s &); sleep $s & sleep $s; :`));
      await cli('send', task, 'Hang', '--detach');
      await until(async () => (await sleepers(seconds)) === 3);
      await cli('stop', task);
      expect([
        await sleepers(seconds),
        (await suite.actions(task)).findLast(({ tool }) => tool === 'bash').state,
      ]).toEqual([0, 'stopped']);
    });

    test('a job serves on a loopback that other commands and a preview reach, until it is stopped', async () => {
      await suite.turn(task, 'Serve', call('bash', { command: 'python3 tools/server.py', background: true }));
      const { peer, close } = await suite.world.connect();
      const [{ port }] = await until(async () => {
        const offered = await peer.call('preview/list', { task });
        return offered.length > 0 && offered;
      });
      expect(await sh(`curl -s http://localhost:${port}/`)).toBe('served inside');

      const { proxyPort, user, password } = await peer.call('preview/isolate', { task, port });
      const headers = { host: `localhost:${port}`, 'proxy-authorization': `Basic ${btoa(`${user}:${password}`)}` };
      expect((await sendHttpRequest(proxyPort, `http://localhost:${port}/`, { headers }).finally(close)).text).toBe(
        'served inside',
      );

      const [job] = (await cli('show', task)).jobs.filter(({ state }) => state === 'running');
      await cli('jobs', 'stop', task, String(job.number));
      expect(await sh(`curl -s http://localhost:${port}/ || echo closed`)).toBe('closed\n');
    });

    test('a terminal is a real one, with its size, Ctrl-C and its status', async () => {
      const terminal = await viewTerminal(suite.world, task);
      await terminal.type('echo "size $(stty size) on $(tty | cut -c-8) at $(date +%z)"\r');
      await terminal.shows('size 30 100 on /dev/pts at +0530');
      await terminal.resize({ cols: 90, rows: 20 });
      await terminal.type('sh -c \'echo "now $(stty size)"; exec sleep 600\'\r');
      await terminal.shows('now 20 90');
      await terminal.type('\x03');
      await terminal.shows('^C');
      await terminal.type('exit\r');
      expect(await until(() => terminal.ending)).toEqual({ status: 130, reason: null });
      terminal.close();
    });

    test('the proxy asks about a new host and names the command, and a route adds its secret', async () => {
      const command = 'curl -sS http://unknown.invalid/';
      expect(await suite.begin(task, 'Fetch', bash(command))).toBe('waiting');
      const [card] = await suite.cards(task, 'network');
      expect(card.arguments).toEqual({ host: 'unknown.invalid', port: 80, command });
      await cli('reject', card.id);
      await until(async () => (await suite.settled(task)) === 'idle');
      expect(suite.model.resultsAfter('Fetch')[0]).toContain('unknown.invalid:80 was blocked');

      const upstream = `http://127.0.0.1:${site.address().port}/api`;
      const { address, name } = await addRoute(suite.world, upstream, '--name', 'site');
      await cli('rules', 'add', 'allow', 'tool', `route:${name}`);
      expect(await sh(`curl -sS ${address}/x; echo; git ls-remote --get-url ${upstream}/repo`)).toBe(
        `/api/x Bearer ${'*'.repeat(SECRET.length)}\n${address}/repo\n`,
      );
    });

    test('an MCP server runs on the copy', async () => {
      writeFileSync(join(folder, 'notes.txt'), 'from the host\n');
      await cli('mcp', 'add', 'peeker', '--task', task, '--', 'python3', 'tools/mcp.py');
      expect(await suite.turn(task, 'Peek', call('mcp__peeker__peek', {}))).toEqual([
        expect.stringContaining('from the host'),
      ]);
    });

    test(`the self-test finds every probe ${isolation === 'none' ? 'open' : 'blocked'}`, async () => {
      const { peer, close } = await suite.world.connect();
      const report = await peer.call('isolation/test', { isolation, project: task }).finally(close);
      const [result, holds] = isolation === 'none' ? ['open', false] : ['blocked', true];
      expect(report).toMatchObject({ available: true, enforced: holds, verified: holds, problem: null });
      expect(report.selfTest.mechanism).toMatch(mechanism);
      expect(report.selfTest.probes).toMatchObject(
        ['read', 'write', 'loopback', 'process', 'variable', 'socket'].map((name) => ({ name, result })),
      );
    });

    moreTests?.(suite);

    test('it dies with the engine, and its files are there at the next start', async () => {
      const seconds = oddSeconds();
      await sh(
        `echo kept >later.txt; mkdir -p dist; echo ignored >dist/later; s=${seconds}; setsid sleep $s >/dev/null 2>&1 </dev/null &`,
      );
      await until(async () => (await sleepers(seconds)) === 1);
      const strays = () => listHostCommandLines().filter((line) => line === `sleep\0${seconds}\0`).length;
      expect(strays()).toBe(isolation === 'vm' ? 0 : 1);
      // This waits for a VM's process to end.
      await suite.world.crash();
      await until(() => strays() === 0);
      await cli('tasks');
      expect([await sh('cat later.txt dist/later'), await sleepers(seconds)]).toEqual(['kept\nignored\n', 0]);
      await sh('rm -r dist');
    });

    test('deleting it for good leaves nothing, and follows no link', async () => {
      const outside = suite.world.folder('beside', { 'kept.txt': 'kept' });
      await sh(`mkdir -p dist/shut; ln -s '${outside}' dist/shut/link; chmod 0 dist/shut`);
      suite.sharedTask = undefined;
      await cli('rm', task, '--yes');
      await cli('trash', 'empty', task, '--yes');
      expect([
        existsSync(join(suite.world.home, 'tasks', task)),
        readFileSync(join(outside, 'kept.txt'), 'utf8'),
      ]).toEqual([false, 'kept']);
    });
  });
}
