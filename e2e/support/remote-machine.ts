import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';

/**
 * Stands for another computer: a real sshd behind a port on loopback, with a switch for the network between. Its sessions
 * get `variables`. `folder` has an `ssh` for PATH that knows it as "big", and a home that trusts its key.
 */
export function createRemoteMachine(variables = {}) {
  // Programs must be able to run from here, and a socket's path must be short.
  const folder = mkdtempSync('/var/tmp/guesthouse-ssh-');
  const at = (name) => join(folder, name);
  const sessions = new Set();
  let isDown = false;
  const server = createServer({ noDelay: true }, (socket) => {
    socket.on('error', () => {});
    if (isDown) return void socket.resetAndDestroy();
    const sshd = spawn('/usr/sbin/sshd', ['-i', '-f', at('sshd_config')], { stdio: ['pipe', 'pipe', 'ignore'] });
    const session = { socket, sshd };
    sessions.add(session);
    socket.pipe(sshd.stdin).on('error', () => {});
    sshd.stdout.pipe(socket);
    sshd.once('close', () => sessions.delete(session));
  });

  const machine = {
    folder,
    key: at('client'),
    user: userInfo().username,
    port: 0,
    async start() {
      for (const name of ['host', 'client'])
        execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(name)]);
      await once(server.listen(0, '127.0.0.1'), 'listening');
      machine.port = server.address().port;
      if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
      // The account's own start-up files are slow, and none of the tests' business.
      const given = Object.entries({ HOME: folder, ...variables }).map(([name, value]) => `${name}=${value}`);
      writeFileSync(
        at('sshd_config'),
        `HostKey ${at('host')}\nAuthorizedKeysFile ${at('allowed')}\nStrictModes no\nUsePAM no\nPermitRootLogin yes\n` +
          `PasswordAuthentication no\nKbdInteractiveAuthentication no\nKexAlgorithms curve25519-sha256\nSetEnv ${given.join(' ')}\n`,
      );
      mkdirSync(at('.ssh'));
      writeFileSync(at('.ssh/known_hosts'), `[127.0.0.1]:${machine.port} ${readFileSync(at('host.pub'))}`);
      writeFileSync(
        at('ssh_config'),
        `Host big\nHostName 127.0.0.1\nPort ${machine.port}\nIdentityFile ${machine.key}\nIdentitiesOnly yes\n` +
          `UserKnownHostsFile ${at('.ssh/known_hosts')}\nBatchMode yes\n`,
      );
      writeFileSync(at('ssh'), `#!/bin/sh\nexec /usr/bin/ssh -F ${at('ssh_config')} "$@"\n`, { mode: 0o755 });
      machine.acceptKey(true);
    },
    acceptKey: (accepts) => writeFileSync(at('allowed'), accepts ? readFileSync(at('client.pub')) : ''),
    /** The client's connections break. The machine is not told, as when a laptop leaves its network. */
    drop({ staysDown = false } = {}) {
      isDown = staysDown;
      for (const { socket, sshd } of sessions) {
        socket.unpipe();
        sshd.stdout.unpipe().resume();
        socket.destroy();
      }
    },
    reconnect() {
      isDown = false;
    },
    stop() {
      server.close();
      for (const { socket, sshd } of sessions) {
        socket.destroy();
        sshd.stdin.end();
      }
      rmSync(folder, { recursive: true, force: true });
    },
  };
  return machine;
}
