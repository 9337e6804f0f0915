import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { describe, expect, test } from 'vitest';
import { shellQuote } from '../../electron/engine/base/shell-quote.ts';
import { generateKeyPair } from '../../electron/engine/sandbox/link/keys.ts';
import { relaysEveryTcpProgram } from '../../electron/engine/sandbox/tcp-network.ts';
import { bash } from './model.ts';
import { git, until, writeFiles } from './world.ts';

/** Returns an SSH server that lets anyone fetch from and push to one repository. */
function createGitServer(base) {
  const repository = writeFiles(join(base, 'ssh-remote'), { 'README.md': 'Over SSH.\n' });
  for (const command of ['init -q -b main', 'add .', 'commit -q -m Start']) git(repository, ...command.split(' '));
  return new ssh2.Server({ hostKeys: [generateKeyPair().private] }, (client) => {
    client.on('error', () => {}).on('authentication', (login) => login.accept());
    client.on('session', (accept) =>
      accept().on('exec', (start, _reject, { command }) => {
        const channel = start();
        const child = spawn('git', [command.startsWith('git-receive') ? 'receive-pack' : 'upload-pack', repository]);
        channel.pipe(child.stdin.on('error', () => {}));
        child.stdout.pipe(channel, { end: false });
        child.once('close', (status) => {
          channel.exit(status);
          channel.end();
        });
      }),
    );
  });
}

/** Creates servers that speak neither HTTP nor TLS, as sites for the company's proxy. */
export function createTcpSites(base) {
  const gitServer = createGitServer(base);
  let heardAfterEnd = Promise.resolve('');
  /** This server speaks first, and answers with a hash only once the client has closed its own direction. */
  const greeter = (socket) => {
    const hash = createHash('sha256');
    socket.write('hello\n');
    socket.on('data', (data) => hash.update(data)).on('end', () => socket.end(hash.digest('hex')));
  };
  return {
    'greeter.test:7000': greeter,
    // These two addresses are reserved for documentation, and only the company's proxy is asked for them.
    '192.0.2.7:7000': greeter,
    '[2001:db8::7]:7000': greeter,
    'git.test:22': (socket) => gitServer.injectSocket(socket),
    'listener.test:7000': (socket) => {
      heardAfterEnd = socket.end().toArray().then(Buffer.concat);
    },
    'listener.test:7001': async (socket) => socket.end(String((await heardAfterEnd).length)),
    'echo.test:7000': (socket) => socket.pipe(socket),
  };
}

const python = (code) => `python3 -c ${shellQuote(`import socket\n${code}`)}`;
const greet = (host) => `head -1 </dev/tcp/${host}/7000`;

/** These tests say what programs that ignore proxies get, in a VM and in a Linux fence alike. */
export function describeTcpPrograms(isolation, suite, current) {
  const sh = (script) => suite.world.sh(current().task, script);
  const allow = async (...hosts) => {
    for (const host of hosts) await suite.world.cli('rules', 'add', 'allow', 'host', host);
  };

  describe.runIf(relaysEveryTcpProgram(isolation))('a program that ignores proxies', () => {
    test('waits on a card that names its command, and is refused with the reason or let through', async () => {
      const { task, seen } = current();
      const command = `(: </dev/tcp/refused.test/5432); ${greet('192.0.2.7')}`;
      await suite.begin(task, 'Connect', bash(command));
      const nextCard = () => until(async () => (await suite.cards(task, 'network'))[0]);
      const first = await nextCard();
      expect(first.arguments).toEqual({ host: 'refused.test', port: 5432, command });
      await suite.world.cli('reject', first.id, '--reason', 'Not that one');
      const second = await nextCard();
      expect([second.arguments, seen]).toEqual([{ host: '192.0.2.7', port: 7000, command }, []]);
      await suite.world.cli('approve', second.id);
      await until(async () => (await suite.settled(task)) === 'idle');
      const [result] = suite.model.resultsAfter('Connect');
      expect(result).toMatch(/Connection refused\nhello\n/);
      expect(result).toContain(
        '[Network: refused.test:5432 was blocked. The user said no. Their reason: Not that one]',
      );
    });

    test('is named on its card even while its port number is taken on loopback', async () => {
      const { task } = current();
      const command = python(`taken = socket.create_server(('127.0.0.1', 0))
client = socket.socket()
client.bind(('198.19.255.1', taken.getsockname()[1]))
client.connect_ex(('192.0.2.8', 7000))`);
      await suite.begin(task, 'Connect', bash(command));
      const card = await until(async () => (await suite.cards(task, 'network'))[0]);
      await suite.world.cli('reject', card.id);
      await until(async () => (await suite.settled(task)) === 'idle');
      expect(card.arguments.command).toContain('connect_ex');
    });

    test('is greeted, sends megabytes both ways, and can close either direction first', async () => {
      await allow('greeter.test', 'listener.test', 'echo.test', '[2001:db8::7]');
      const output = await sh(
        python(`import hashlib, os, threading
data = os.urandom(2_000_001)
for host in 'greeter.test', '2001:db8::7':
    client = socket.create_connection((host, 7000))
    reader = client.makefile()
    print(reader.readline().strip(), client.getpeername()[1])
    client.sendall(b'.' + data)
    client.shutdown(socket.SHUT_WR)
    print(reader.read() == hashlib.sha256(b'.' + data).hexdigest())
client = socket.create_connection(('echo.test', 7000))
threading.Thread(target=client.sendall, args=(b'.' + data,)).start()
print(client.makefile('rb').read(len(data) + 1) == b'.' + data)
with socket.create_connection(('listener.test', 7000)) as client:
    print(client.recv(1))
    client.sendall(b'.' + data)
print(socket.create_connection(('listener.test', 7001)).recv(20))`),
      );
      expect(output).toBe("hello 7000\nTrue\nhello 7000\nTrue\nTrue\nb''\nb'2000002'\n");
    });

    test('clones and pushes over SSH', async () => {
      await allow('git.test:22');
      const output = await sh(`cd $(mktemp -d)
        export GIT_SSH_COMMAND='ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o LogLevel=ERROR'
        git clone -q git@git.test:app . && cat README.md && git push -q origin main:pushed`);
      expect([output, git(join(suite.world.base, 'ssh-remote'), 'branch', '--list', 'pushed')]).toEqual([
        'Over SSH.\n',
        '  pushed\n',
      ]);
    });

    test('looks names up without a card or a question to anyone, and fails at once with UDP and ping', async () => {
      const { task, seen } = current();
      const output = await sh(
        python(`import errno, struct
def attempt(action):
    try: return action()
    except OSError as error: return errno.errorcode.get(error.errno, 'unknown')
def ask(kind, name=b'\\4Name\\4test\\0', tcp=False):
    client = socket.socket(type=socket.SOCK_STREAM if tcp else socket.SOCK_DGRAM)
    client.connect(('198.19.255.53', 53))
    query = struct.pack('!6H', 7, 256, 1, 0, 0, 0) + name + struct.pack('!2H', kind, 1)
    client.send(struct.pack('!H', len(query)) * tcp + query)
    answer = client.recv(512)[2 * tcp:]
    return f'{answer[3] & 15}/{answer[7]}'
address = socket.gethostbyname('name.test')
print(address[:5], socket.gethostbyname('NAME.test.') == address, socket.gethostbyaddr(address)[0], socket.gethostbyname('app.localhost'))
print(ask(1), ask(1, tcp=True), ask(28), ask(15), ask(1, b'\\3a b\\0'), ask(1, b'\\300\\14'))
print(attempt(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b'.', (address, 123))))
print(attempt(lambda: socket.create_connection(('198.19.255.200', 7000))))`),
      );
      expect(output).toBe('198.1 True name.test 127.0.0.1\n0/1 0/1 0/0 0/0 3/0 1/0\nENETUNREACH\nECONNREFUSED\n');
      // Only root may ping. The answer is ICMP's type 3, code 13: administratively prohibited.
      const ping = `client = socket.socket(type=socket.SOCK_RAW, proto=1)
client.sendto(b'\\10\\0\\367\\377\\0\\0\\0\\0', ('name.test', 0))
print(*client.recv(99)[20:22])`;
      if (isolation === 'vm') expect(await sh(`sudo ${python(ping)}`)).toBe('3 13\n');
      expect([seen, await suite.cards(task, 'network'), await suite.world.cli('preview', task)]).toEqual([[], [], []]);
    });

    test('keeps its address when the relay restarts', async () => {
      await allow('greeter.test');
      const [address] = (await sh('getent ahostsv4 greeter.test')).split(' ');
      // In a fence, the relay has the warden's name and session, as do only the warden's listeners, which come back.
      const killInFence = `for pid in $(cat /proc/1/task/1/children); do
        [ "$(cut -d' ' -f2,6 /proc/$pid/stat)" = "$(cut -d' ' -f2,6 /proc/1/stat)" ] && kill -KILL $pid; done; :`;
      await sh(isolation === 'vm' ? "sudo kill -KILL $(pgrep -f '[n]etwork.py --daemon')" : killInFence);
      expect(await sh(`bash -c '${greet(address)}'`)).toBe('hello\n');
    });

    test('stops waiting for the card when it gives up', async () => {
      const { task } = current();
      const client = python("socket.create_connection(('undecided.test', 22))");
      const waiting = suite.world.start(['exec', task, '--', 'sh', '-c', `echo $$; exec ${client}`]);
      const card = await until(async () => (await suite.cards(task, 'network'))[0]);
      await sh(`kill ${await until(() => waiting.output.stdout)}`);
      // The attempt is logged when its wait ends, which would otherwise take a minute.
      await until(
        async () => (await suite.world.cli('network', task)).some(({ host }) => host === 'undecided.test'),
        45,
      );
      await suite.world.cli('reject', card.id);
    });
  });
}
