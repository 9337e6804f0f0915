import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { describeContract } from './support/contract.ts';
import { installVfkitStandIn } from './support/vfkit/stand-in.ts';

const folder = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
const vfkit = installVfkitStandIn(folder, { savesKernel: true });
const starts = () => vfkit.calls().filter(({ event }) => event === 'start');

afterAll(() => {
  // A killed engine cannot remove its machine's sockets.
  for (const { machine } of starts()) rmSync(dirname(machine.control), { recursive: true, force: true });
  rmSync(folder, { recursive: true });
});

function moreTests(suite) {
  const sh = (script) => suite.world.sh(suite.sharedTask, script);

  test('the machine has no network card and one writable disk, and doctor names its mechanism', async () => {
    expect(await sh('ls /sys/class/net; cat /sys/class/tty/console/active')).toBe('gate0\nlo\nhvc0\n');
    const { vms } = await suite.world.cli('engine', 'status');
    expect(vms).toHaveLength(1);
    const { machine, mode } = starts().find(({ pid }) => pid === vms[0].pid);
    expect([mode, machine.disks.map(({ readonly }) => Boolean(readonly))]).toEqual([
      0o700,
      [true, false, true, true, true],
    ]);
    const { value } = await suite.world.attempt('doctor');
    expect(value).toMatchObject({ accelerator: 'vz' });
    expect(value.isolation[0]).toMatchObject({ mechanism: expect.stringContaining('vfkit'), available: true });
  });

  test("the guest's listener takes one connection, and only the host's", async () => {
    const script = `
import errno, socket, sys, threading, time
sys.path.insert(0, '/run/guesthouse')
import vsock

LOOPBACK = 1

def dial(port):
    connection = socket.socket(socket.AF_VSOCK, socket.SOCK_STREAM)
    try:
        connection.connect((LOOPBACK, port))
        return connection.recv(9).decode() or 'dropped'
    except OSError as error:
        return 'closed' if error.errno == errno.ECONNRESET else repr(error)

def listen(line):
    threading.Thread(target=lambda: vsock.accept_host(*vsock.parse(line)).send(b'taken'), daemon=True).start()

def first_answer(port):
    while (answer := dial(port)) == 'closed':
        time.sleep(0.1)
    return answer

listen('quiet guesthouse.vsock=5000')
listen('guesthouse.vsock=5001,1')
print(dial(22), first_answer(5000), dial(5000), first_answer(5001), dial(5001))`;
    expect(await sh(`sudo python3 -B <<'END'${script}\nEND`)).toBe('closed dropped dropped taken closed\n');
  });
}

describeContract({
  title: 'vfkit',
  isolation: 'vm',
  mechanism: /^Apple Virtualization/,
  told: 'a Debian virtual machine',
  variables: vfkit.variables,
  moreTests,
});
