import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import ssh2 from 'ssh2';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connectLink } from './connect.ts';
import { SshSandbox } from './guest.ts';
import { generateKeyPair } from './keys.ts';
import { startWatchdog } from './watchdog.ts';

const SESSIONS = 10;
const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });

/**
 * A guest whose SSH server allows ten sessions, behind a relay that can drop traffic. Its programs echo their input, and
 * its scripts end when `finish` is called or they are stopped.
 */
async function startGuest(mostCommands) {
  const [hostKey, clientKey] = [generateKeyPair(), generateKeyPair()];
  const seen = { open: 0, refused: 0, scripts: [], poweredOff: false, dropping: false };
  const running = new Map();
  const end = (channel, status) => {
    channel.exit(status);
    channel.end();
  };
  function run(channel, command) {
    const [, , program, id, , kind] = command.replaceAll("'", '').replace('/usr/bin/busybox ', '').split(' ');
    if (program.endsWith('/stop')) {
      for (const [each, stop] of running) if (id === '.' || id === each) stop(137);
      return end(channel.resume(), 0);
    }
    if (command.endsWith("'flood'")) {
      // A malicious sshd could do this: packets of an odd size step over the end of the window.
      channel.outgoing.window = Number.MAX_SAFE_INTEGER;
      for (let count = 0; count < 400; count++) channel.write(Buffer.alloc(30_001));
      return;
    }
    if (kind !== 'script') return channel.on('data', (data) => channel.write(data)).on('end', () => end(channel, 0));
    channel.on('data', (script) => {
      seen.scripts.push(String(script).slice(0, -1));
      running.set(id, (status) => running.delete(id) && end(channel, status));
    });
    channel.on('end', () => running.has(id) || end(channel, 0));
  }
  const ssh = new ssh2.Server({ hostKeys: [hostKey.private], ident: 'OpenSSH_10.0' }, (client) => {
    client.on('error', () => {}).on('authentication', (context) => context.accept());
    client.on('openssh.streamlocal', (accept) => {
      const channel = accept();
      channel.pipe(channel);
    });
    client.on('session', (accept, reject) => {
      if (seen.open === SESSIONS) return reject(seen.refused++);
      seen.open++;
      const session = accept().on('pty', (allow) => allow());
      session.on('exec', (start, _refuse, { command }) => {
        const channel = start().once('close', () => seen.open--);
        run(channel, command);
      });
    });
  });
  await once(ssh.listen(0, '127.0.0.1'), 'listening');
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: ssh.address().port, host: '127.0.0.1', noDelay: true });
    near.write('guesthouse link\n');
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on('data', (data) => seen.dropping || to.write(data));
      from.on('error', () => {}).on('close', () => to.destroy());
    }
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const stream = connect({ port: relay.address().port, host: '127.0.0.1', noDelay: true });
  await once(stream, 'connect');
  const ended = Promise.withResolvers();
  const powerOff = () => {
    seen.poweredOff = true;
    stream.destroy();
    ended.resolve();
  };
  // An idle process stands in for the hypervisor, since a guest that has died uses no processor either.
  const idle = spawn('sleep', ['600']);
  const client = await connectLink(stream, hostKey, clientKey, idle.pid);
  onTestFinished(() => {
    for (const server of [ssh, relay]) server.close();
    stream.destroy();
    idle.kill();
  });
  const guest = new SshSandbox(client, { pid: idle.pid, ended: ended.promise, powerOff }, mostCommands);
  const finish = () => {
    for (const stop of running.values()) stop(0);
  };
  return { guest, seen, finish, script: (text) => guest.runScript(text, '/', () => {}) };
}

describe('more work than the guest has channels for', () => {
  test('queues and finishes, Stop is not stuck behind it, and every channel is given back', async () => {
    const { guest, seen, finish, script } = await startGuest(SESSIONS - 3);
    const terminal = await guest.spawn(['bash'], '/', { cols: 80, rows: 24 });
    const scripts = await Promise.all(Array.from({ length: 30 }, (_, index) => script(`script ${index}`)));
    const transfers = Array.from({ length: 200 }, async (_, index) => {
      const { stdin, stdout, exit } = await guest.spawn(['cat'], '/');
      stdin.end(`file ${index}`);
      const chunks = [];
      stdout.on('data', (data) => chunks.push(data));
      return [await exit, chunks.join('')];
    });
    await eventually(() => expect(seen.scripts).toHaveLength(6));

    const files = await guest.openFileService();
    files.write('not queued');
    expect(String((await once(files, 'data'))[0])).toBe('not queued');
    await Promise.all([scripts[2].stop(), scripts[20].stop()]);
    expect((await scripts[2].outcome).status).toBe(137);
    await expect(scripts[20].outcome).rejects.toMatchObject({ code: 'stopped' });

    await eventually(() => {
      finish();
      expect(seen.scripts).toHaveLength(29);
    });
    expect(await Promise.all(transfers)).toEqual(transfers.map((_, index) => [0, `file ${index}`]));
    expect(seen.scripts).not.toContain('script 20');
    files.end();
    // What stays open is the terminal, and the runner that waits for the next script.
    await eventually(() => expect(seen).toMatchObject({ open: 2, refused: 0, poweredOff: false }));
    terminal.stdin.write('still here');
    expect(String((await once(terminal.stdout, 'data'))[0])).toBe('still here');
  });

  test('does not start after everything was stopped', async () => {
    const { guest, seen, script } = await startGuest(1);
    const [first, second] = [await script('first'), await script('second')];
    await eventually(() => expect(seen.scripts).toHaveLength(1));
    await guest.stopAll();
    expect((await first.outcome).status).toBe(137);
    await expect(second.outcome).rejects.toMatchObject({ code: 'stopped' });
    await script('third');
    await eventually(() => expect(seen.scripts).toEqual(['first', 'third']));
  });

  test('is not taken for a lost sandbox when the guest refuses it', async () => {
    const { guest } = await startGuest(SESSIONS + 1);
    await Promise.all(Array.from({ length: SESSIONS }, () => guest.spawn(['cat'], '/')));
    await expect(guest.spawn(['cat'], '/')).rejects.toMatchObject({ code: 'sandbox_busy' });
    expect(guest.isAlive).toBe(true);
  });
});

describe('silence', () => {
  function fakeTicks() {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'Date', 'performance'] });
    onTestFinished(() => vi.useRealTimers());
  }

  test('ends a command, a channel that is opening and a queued one within 20 seconds', async () => {
    fakeTicks();
    const { guest, seen, script } = await startGuest(2);
    const underWay = await script('under way');
    await eventually(() => expect(seen.scripts).toHaveLength(1));
    seen.dropping = true;
    const calls = Promise.allSettled([underWay.outcome, guest.spawn(['cat'], '/'), (await script('queued')).outcome]);
    await vi.advanceTimersByTimeAsync(10_000);
    expect(guest.isAlive).toBe(true);
    await vi.advanceTimersByTimeAsync(10_000);
    expect((await calls).map(({ reason }) => reason.code)).toEqual(['sandbox_lost', 'sandbox_lost', 'sandbox_lost']);
    expect(seen).toMatchObject({ poweredOff: true, scripts: ['under way'] });
  });

  /** Counts the ticks until a wait of 16 seconds ends, when the guest gets this repeating pattern of CPU shares. */
  function ticksUntilEnd(shares, onTick = () => {}) {
    fakeTicks();
    let [ticks, ended] = [0, false];
    const watchdog = startWatchdog(
      16,
      () => () => shares[ticks % shares.length],
      () => {
        ended = true;
      },
    );
    while (!ended) {
      onTick(++ticks, watchdog);
      vi.advanceTimersToNextTimer();
    }
    return ticks;
  }

  test.each([
    ['all that it wants', [1], 16],
    ['a quarter of a processor', [0.25], 53],
    ['nothing', [0], 155],
    ['a turn every third second', [1, 1, -2], 155],
  ])('is borne for longer the less the host gives the guest: %s', (_name, shares, ticks) => {
    expect(ticksUntilEnd(shares)).toBe(ticks);
  });

  test('does not count while the host sleeps', () => {
    expect(ticksUntilEnd([1], (tick) => tick === 5 && vi.setSystemTime(Date.now() + 86_400_000))).toBe(16);
  });

  test('starts anew with each sign of life', () => {
    expect(ticksUntilEnd([1], (tick, watchdog) => tick <= 100 && tick % 10 === 0 && watchdog.reset())).toBe(115);
  });
});

test('a guest that sends far beyond a window which nobody reads is powered off', async () => {
  const { guest, seen } = await startGuest();
  await guest.spawn(['flood'], '/');
  await eventually(() => expect(seen.poweredOff).toBe(true));
});
