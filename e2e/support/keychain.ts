import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { until } from './world.ts';

const LOGIN = '/org/freedesktop/secrets/collection/login';

/**
 * Starts GNOME Keyring with a session bus and a home folder of its own. The bus can start no service, and `env` names
 * no other bus, so the developer's keychain is out of reach. That holds only on Linux.
 */
export async function startKeychain() {
  if (process.platform !== 'linux') throw new Error('A private keychain can only be had on Linux.');
  const home = mkdtempSync(join(tmpdir(), 'guesthouse-keys-'));
  const address = `unix:path=${home}/bus`;
  const env = { PATH: process.env.PATH, HOME: home, XDG_RUNTIME_DIR: home, DBUS_SESSION_BUS_ADDRESS: address };
  const policy = '<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>';
  writeFileSync(
    join(home, 'bus.conf'),
    `<busconfig><type>session</type><listen>${address}</listen><policy context="default">${policy}</policy></busconfig>`,
  );
  const bus = spawn('dbus-daemon', [`--config-file=${home}/bus.conf`, '--nofork', '--print-address'], { env });
  await once(bus.stdout, 'data');

  const send = (path, method, ...args) =>
    execFileSync('dbus-send', ['--session', '--print-reply', '--dest=org.freedesktop.secrets', path, method, ...args], {
      env,
      encoding: 'utf8',
      stdio: 'pipe',
    });
  const property = (name) =>
    send(LOGIN, 'org.freedesktop.DBus.Properties.Get', 'string:org.freedesktop.Secret.Collection', `string:${name}`);
  let daemon = null;

  async function end() {
    if (daemon?.kill('SIGKILL')) await once(daemon, 'exit');
    daemon = null;
  }

  /** Restarts the service with its stored entries unlocked, as a login does. */
  async function restart() {
    await end();
    const args = ['--foreground', '--unlock', '--components=secrets'];
    daemon = spawn('gnome-keyring-daemon', args, { env, stdio: ['pipe', 'ignore', 'ignore'] });
    daemon.stdin.end('password');
    await until(() => {
      try {
        return property('Locked').includes('false');
      } catch {
        return false;
      }
    }, 60);
  }
  await restart();

  return {
    env,
    /** These variables make an engine use this keychain. */
    variables: { GUESTHOUSE_KEYCHAIN: 'on', DBUS_SESSION_BUS_ADDRESS: address },
    restart,
    end,
    entries: () => property('Items').match(/object path/g)?.length ?? 0,
    lock: () => send('/org/freedesktop/secrets', 'org.freedesktop.Secret.Service.Lock', `array:objpath:${LOGIN}`),
    freeze: () => daemon.kill('SIGSTOP'),
    async stop() {
      await end();
      bus.kill();
      rmSync(home, { recursive: true, force: true });
    },
  };
}
