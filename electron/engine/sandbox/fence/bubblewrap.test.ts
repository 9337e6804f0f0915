import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readlinkSync, renameSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { shellQuote } from '../../base/shell-quote.ts';
import { createFenceHost, makeTestFolder, SOURCES, startLocalSandbox } from '../testing/local.ts';
import { createBubblewrapEnclosure } from './bubblewrap.ts';

const python = (code) => `python3 -c ${shellQuote(code)}`;

test('it has namespaces of its own, no privileges, and nothing of the environment', async () => {
  vi.stubEnv('PLANTED', 'canary');
  onTestFinished(() => vi.unstubAllEnvs());
  const { sh } = await startLocalSandbox();
  const kinds = ['user', 'net', 'pid', 'ipc', 'uts', 'cgroup', 'mnt'];
  const inside = (await sh(`cd /proc/self/ns; readlink ${kinds.join(' ')}`)).trim().split('\n');
  expect(
    inside.map(
      (name, index) => name.startsWith(kinds[index]) && name !== readlinkSync(`/proc/self/ns/${kinds[index]}`),
    ),
  ).toEqual(kinds.map(() => true));
  expect(
    await sh(
      `grep -E '^(CapEff|CapBnd|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\t'; whoami; hostname; tail -n+3 /proc/net/dev | cut -d: -f1 | xargs`,
    ),
  ).toMatch(/^CapEff:0+\nCapBnd:0+\nNoNewPrivs:1\nSeccomp:2\nagent\nguesthouse\nlo\b/);
  const environments = await sh("cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'");
  expect([environments.includes('HOME=/home/agent'), environments.includes('canary')]).toEqual([true, false]);
  expect(await sh('ls /proc/self/fd | xargs')).toBe('0 1 2 3\n');
});

test('it shows the system, little of /etc, and can write only to its own folders', async () => {
  const { sh } = await startLocalSandbox();
  const top = (await sh('ls -A /')).trim().split('\n');
  expect(top.filter((name) => !/^(s?bin|lib.*)$/.test(name))).toEqual([
    '.cargo',
    'dev',
    'etc',
    'home',
    'proc',
    'run',
    'tmp',
    'usr',
    'var',
    'work',
  ]);
  expect(await sh('ls -A /home /var /run /usr/local/etc 2>/dev/null | grep -v : | xargs')).toBe(
    'agent guesthouse settings warden tmp\n',
  );
  expect(
    await sh(
      'cd /etc; ls -d shadow ssh ssl/private machine-id resolv.conf gitconfig apt hosts 2>/dev/null; cat /proc/keys 2>/dev/null',
    ),
  ).toBe('hosts\nresolv.conf\n');
  expect(await sh('cat /etc/resolv.conf')).toBe('nameserver 198.19.255.53\n');
  const folders =
    '/ /usr /etc /home /run /run/guesthouse /run/warden /run/settings /usr/local/etc /proc/sys/kernel/core_pattern /proc/sysrq-trigger /work /home/agent /tmp /var/tmp';
  expect(await sh(`for each in ${folders}; do [ -w $each ] && echo $each; done`)).toBe(
    '/work\n/home/agent\n/tmp\n/var/tmp\n',
  );
});

test('the kernel enforces the filter, and ordinary programs live with it', async () => {
  const { sh } = await startLocalSandbox();
  const [keyctl, uring] = [process.arch === 'x64' ? 250 : 219, 425];
  const code = `import ctypes, errno, socket, subprocess, threading
libc = ctypes.CDLL(None, use_errno=True)
def tried(result): return errno.errorcode[ctypes.get_errno()] if result < 0 else 'ok'
print(tried(libc.unshare(0x10000000)), tried(libc.syscall(${keyctl}, 0, -2, 0)), tried(libc.ptrace(0, 0, 0, 0)), tried(libc.syscall(${uring}, 0, 0)),
      tried(libc.socket(40, 1, 0)), tried(libc.ioctl(0, 0x5412, b'x')), tried(libc.socket(2, 1, 0)))
threading.Thread(target=subprocess.run, args=(['echo', 'threads and children'],)).start()`;
  expect(await sh(python(code))).toBe('EPERM EPERM EPERM ENOSYS EAFNOSUPPORT EPERM ok\nthreads and children\n');
});

test("a descriptor that the engine's starter left open is not handed on", () => {
  const folder = makeTestFolder();
  const launch = `exec 9<${folder}; exec /usr/bin/python3 ${SOURCES}/warden/launch.py ${folder}/socket '' /bin/ls /proc/self/fd`;
  // The last descriptor is the one with which ls reads the folder.
  expect(execFileSync('sh', ['-c', launch], { encoding: 'utf8' })).toBe('0\n1\n2\n3\n4\n5\n');
});

test('a toolchain is read-only and on PATH, without what is hidden in it', async () => {
  const kit = makeTestFolder({ 'bin/hello': '#!/bin/sh\necho hello\n', 'data/secret': 'canary' });
  const { sh } = await startLocalSandbox(createBubblewrapEnclosure(createFenceHost([kit], [join(kit, 'data')])));
  expect(await sh(`hello; ls -A ${kit}/data; touch ${kit}/new ${kit}/data/new 2>&1 | grep -c Read-only`)).toBe(
    'hello\n2\n',
  );
});

test('a toolchain that has become a link is left out, and said to be', async () => {
  const base = makeTestFolder({ 'kit/bin/hello': '', 'private/secret': 'canary' });
  const kit = join(base, 'kit');
  renameSync(kit, join(base, 'old'));
  symlinkSync(join(base, 'private'), kit);
  const { sh, notices } = await startLocalSandbox(createBubblewrapEnclosure(createFenceHost([kit])));
  expect([await sh(`cat ${kit}/secret 2>/dev/null`), notices]).toEqual([
    '',
    [expect.stringContaining('has become a link')],
  ]);
});

test('a link that was left where a mount point will be is not followed', async () => {
  const [base, target] = [makeTestFolder({ 'kit/file': 'kit' }), makeTestFolder()];
  const first = await startLocalSandbox();
  await first.sh(`mkdir -p $(dirname ${base}); ln -s /oldroot${target} ${base}`);
  await first.sandbox.shutDown();
  const { sh } = await startLocalSandbox(
    createBubblewrapEnclosure(createFenceHost([join(base, 'kit')])),
    first.directory,
  );
  expect([await sh(`cat ${base}/kit/file`), readdirSync(target)]).toEqual(['kit', []]);
});

test('without bubblewrap nothing starts, and nothing is made', async () => {
  const directory = join(makeTestFolder(), 'task');
  vi.stubEnv('GUESTHOUSE_BWRAP', join(directory, 'bwrap'));
  onTestFinished(() => vi.unstubAllEnvs());
  await expect(startLocalSandbox(undefined, directory)).rejects.toMatchObject({
    code: 'isolation_unavailable',
    message: expect.stringMatching(/^The fence could not start.*Install the package bubblewrap/),
  });
  expect(existsSync(directory)).toBe(false);
});

test("a toolchain's logins, keys and sockets are out of reach, and its other settings are not", async () => {
  const hidden = {
    'etc/npmrc': '//packages.example/:_authToken=canary',
    'versions/node/v24/etc/npmrc': 'proxy=http://me:canary@proxy.example',
    'pip.conf': '[global]\nindex-url = https://me:canary@packages.example/simple',
    'conf/settings.xml': '<server><password>canary</password></server>',
    '.git/config': 'url = https://me:canary@git.example/kit',
    'credentials.toml': 'canary',
    '.env.local': 'canary',
    'ssl/client.key': '-----BEGIN PRIVATE KEY-----\ncanary',
  };
  const shown = {
    '.npmrc': 'fund=false\n; _authToken=shown\n_authToken=$TOKEN',
    'maven/settings.xml': '<!--\n<password>shown</password>\n-->',
    'ssl/cacert.pem': '-----BEGIN CERTIFICATE-----',
  };
  const kit = makeTestFolder({ ...hidden, ...shown });
  await using server = createServer((client) => client.end('canary'));
  await once(server.listen(join(kit, 'daemon')), 'listening');
  const { sh, notices } = await startLocalSandbox(createBubblewrapEnclosure(createFenceHost([kit])));
  expect(await sh(`cd ${kit}; cat ${Object.keys({ ...hidden, ...shown }).join(' ')}`)).toBe(
    Object.values(shown).join(''),
  );
  expect(await sh(python(`import socket; socket.socket(socket.AF_UNIX).connect('${kit}/daemon')`))).toMatch(/Error/);
  expect(notices).toEqual([expect.stringMatching(/look like credentials.*\.env\.local.*and 4 more/)]);
});

test('a command that takes too much memory or too many processes is ended and told why, and the others go on', async () => {
  const { sh } = await startLocalSandbox(
    createBubblewrapEnclosure({ ...createFenceHost(), quota: { memoryMb: 100, processes: 40 } }),
  );
  await sh('sleep 600 >/dev/null 2>&1 & echo $! >bystander');
  expect(await sh(`${python("import time; kept = b'x' * 150_000_000; time.sleep(600)")}; echo "status $?"`)).toMatch(
    /this sandbox may use 100 MB of memory.*status 137/s,
  );
  // The kernel refuses the fork, or for root the warden ends the command.
  const spawning =
    "import subprocess; [each.wait() for each in [subprocess.Popen(['sleep', '600']) for _ in range(60)]]";
  expect(await sh(python(spawning))).toMatch(/this sandbox may run 40 processes|Resource temporarily unavailable/);
  expect(await sh('kill -0 $(<bystander) && read -r score </proc/self/oom_score_adj && echo $score')).toBe('1000\n');
});

test('memory that processes share counts once', async () => {
  const { sh } = await startLocalSandbox(
    createBubblewrapEnclosure({ ...createFenceHost(), quota: { memoryMb: 100, processes: 40 } }),
  );
  const code =
    "import os, time\nkept = b'x' * 60_000_000\nchild = os.fork()\ntime.sleep(1.1)\nif child: print(os.wait()[1])";
  expect(await sh(python(code))).toBe('0\n');
});

test('shared memory and terminals work, and nothing else can be put in memory as a file', async () => {
  const { sh, directory } = await startLocalSandbox();
  const code = "import multiprocessing, os; multiprocessing.Lock(); os.openpty(); open('/dev/shm/kept', 'w')";
  expect(await sh(`${python(code)}; echo fine >/dev/null; echo fine >/dev/stdout; touch /dev/new`)).toMatch(
    /^fine\n.*Read-only/,
  );
  expect(readdirSync(join(directory, 'room', 'shm'))).toEqual(['kept']);
});

test.runIf(process.getuid() === 0)(
  "run by root, it cannot change the computer's devices, nor read what the kernel tells only root",
  async () => {
    const { sh } = await startLocalSandbox();
    const code =
      "import os; print([bool(os.statvfs(path).f_flag & os.ST_RDONLY) for path in ['/dev/null', '/dev/tty', '/proc/version', '/work']])";
    expect(await sh(python(code))).toBe('[True, True, True, False]\n');
    expect(await sh('find /proc -maxdepth 1 -type f ! -perm -o=r -fstype proc; head -c1 /proc/vmallocinfo')).toBe('');
  },
);
