import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { gradeCheck } from '../../protocol/doctor.ts';
import { Failure } from '../../protocol/failure.ts';
import { MachineLog } from '../sandbox/machine-log.ts';
import { describeVmExit } from '../sandbox/vm/exit-reason.ts';
import { createAnonymiser, omitPrivateDetail } from './anonymise.ts';
import { extractErrors } from './engine-log.ts';
import { addEmulationAdvice } from './examine.ts';
import { GB } from './finding.ts';
import { checkLastStart } from './last-start.ts';
import { createRedactor, findSecrets } from './redact.ts';
import { gradeDiskSpace } from './storage.ts';
import { gradeMemory, gradeWatchLimit } from './system.ts';
import { listUnverified } from './unverified.ts';

const said = (finding) => `${gradeCheck(finding)} ${finding.detail}`;

function newLog() {
  const home = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(home, { recursive: true }));
  return { home, log: new MachineLog(home) };
}

test.each([
  [gradeDiskSpace({ home: 50 * GB, cache: 50 * GB }), /^ok 50.0 GB/],
  [gradeDiskSpace({ home: 50 * GB, cache: 2 * GB }), /^warning .*2.0 GB for the cache.*Make room/],
  [gradeDiskSpace({ home: GB / 4, cache: 50 * GB }), /^PROBLEM 256 MB free for the data folder.*Make room/],
  [gradeMemory({ total: 8 * GB, available: null, sandbox: 2 * GB }), /^ok 8.0 GB, and/],
  [gradeMemory({ total: 8 * GB, available: GB, sandbox: 2 * GB }), /^warning 1.0 GB free.*Close other programs/],
  [gradeMemory({ total: 2 * GB, available: GB, sandbox: 2 * GB }), /^PROBLEM .*guesthouse size/],
  [gradeWatchLimit(65_536), /^ok/],
  [gradeWatchLimit(8192), /^warning 8,192.*sysctl/],
])('a shortage is graded, and has its remedy: %#', (finding, words) => {
  expect(said(finding)).toMatch(words);
});

test.each([
  ['linux', true, /^warning Emulated\. For full speed, switch on virtualisation in the firmware.*--recheck/],
  ['darwin', true, /^warning (?!.*(firmware|brew)).*update QEMU.*--recheck/],
  ['win32', true, /^warning .*Windows Hypervisor Platform.*restart.*--recheck/],
  ['freebsd', true, /^warning Emulated\.$/],
  ['linux', false, /^warning Emulated\.$/],
])('emulation on %s (native guest: %s) has a remedy that exists there', (platform, isNative, words) => {
  expect(said(addEmulationAdvice({ name: 'accelerator', ok: true, detail: 'Emulated.' }, platform, isNative))).toMatch(
    words,
  );
});

test('a failed start counts until its task has started, and is a problem only until any has', () => {
  const { log } = newLog();
  const after = (add) => said(checkLastStart(add() ?? log.read()));
  expect(after(() => log.addFailure('t_1', new Failure('stopped', 'Called off.')))).toMatch(/^ok No sandbox/);
  expect(after(() => log.addFailure('t_1', new Failure('folder_missing', 'Plug it in.')))).toMatch(/^warning .*Plug/);
  expect(after(() => log.addFailure('t_1', new Failure('vm_boot_failed', 'Do this.')))).toMatch(
    /^PROBLEM .*t_1.*Do this/,
  );
  expect(after(() => log.add('t_2', 'started', ''))).toMatch(/^warning .*t_1.*Others have started.*Do this/);
  expect(after(() => log.add('t_1', 'started', ''))).toMatch(/^ok The last/);
});

test('the log of machines stays small, and keeps its latest entries', () => {
  const { home, log } = newLog();
  for (let count = 0; count < 200; count++) log.add(`t_${count}`, 'failed', 'x'.repeat(9000));
  expect(statSync(join(home, 'machines.log')).size).toBeLessThan(300_000);
  expect(log.read().slice(-2)).toMatchObject([{ task: 't_198' }, { task: 't_199' }]);
});

test("a machine's end is explained without a word of what it printed", () => {
  expect(describeVmExit({ exitCode: 0, signalCode: null }, 'Kernel panic - not syncing: my diary')).toBe(
    'The guest powered off. Its kernel panicked.',
  );
  expect(describeVmExit({ exitCode: null, signalCode: 'SIGSEGV' }, 'my diary')).toBe('QEMU ended with SIGSEGV.');
});

test.each([
  ['linux', 'x64', 'Debian GNU/Linux 12 (bookworm)', 'tcg', /^macOS and Windows\..*\nHardware acceleration \(KVM\)\. /],
  ['linux', 'x64', 'Ubuntu 24.04', 'kvm', /^Ubuntu 24.04, .*\n.*\(KVM\), which is in force here/],
  ['darwin', 'arm64', 'Darwin 24', 'hvf', /^macOS, in any part.*\n.*arm64.*\n.*in force here/],
  ['win32', 'x64', 'Windows_NT 10', null, /^Windows itself.*\n.*\(WHPX\)\. /],
])('what was never run is named for %s on %s, %s', (platform, arch, system, accelerator, words) => {
  const text = listUnverified({ platform, arch, system }, accelerator).join('\n');
  expect(text).toMatch(words);
  expect(text).toMatch(/Electron \d+.*Electron 25\.1\.1/);
});

test.each([
  ['via http://me:p@ss@proxy.example:8080/ failed', 'via http://[hidden]@proxy.example:8080/ failed'],
  ['me:hunter2@proxy.example:8080', '[hidden]@proxy.example:8080'],
  ['GET https://h.example/v1?sig=abc&x=1 404', 'GET https://h.example/v1?[hidden] 404'],
  ['Authorization: Bearer abcdefgh1234', 'Authorization: Bearer [hidden]'],
  ['_authToken=abc {"password": "def"}', '_authToken=[hidden] {"password": "[hidden]"}'],
  [
    `API_KEY="a b" password='c d' password: e X-Api-Key: f`,
    'API_KEY=[hidden] password=[hidden] password: [hidden] X-Api-Key: [hidden]',
  ],
  [`saw ghp_${'a'.repeat(30)}.`, 'saw [hidden]'],
  ['-----BEGIN OPENSSH PRIVATE KEY-----\nabc\ndef', '[hidden]'],
  ['known: open sesame, open%20sesame, b3BlbiBzZXNhbWU=', 'known: [hidden], [hidden], [hidden]='],
  ['the proxy refused "a#b c/d"', 'the proxy refused "[hidden]"'],
  [`in ${homedir()}/code`, 'in ~/code'],
  ['Keys are stored in /run/user/1000, at 10:30', 'Keys are stored in /run/user/1000, at 10:30'],
])('%j is reported as %j', (text, expected) => {
  const variables = {
    MY_TOKEN: 'open sesame',
    https_proxy: 'http://me:a%23b%20c%2Fd@p',
    SSH_AUTH_SOCK: '/run/user/1000',
  };
  expect(createRedactor(findSecrets(variables))(text)).toBe(expected);
});

test('of a fault only its kind, code and place are told, whatever it quotes', () => {
  const place =
    '\n    at async Turns.#run (file:///home/me/app/dist/engine-code.js:12:3)\n    at node:internal/timers:5:6';
  const fault = (stack, rest) => inspect(Object.assign(new Error(), { stack: stack + place, ...rest }));
  const log = [
    fault("Error: ENOENT: no such file or directory, open '/PRIVATE'", { code: 'ENOENT', path: '/PRIVATE' }),
    fault('SyntaxError: "PRIVATE\n    at PRIVATE (/src/PRIVATE.js:1:1)\nPRIVATEError: PRIVATE" is not JSON', {
      code: 'PRIVATE',
      requestBodyValues: { messages: ['PRIVATE'] },
    }),
    'A saved state did not wake, so the machine boots instead: PRIVATE\nPRIVATE',
  ].join('\n');
  const frames = ['    at async Turns.#run engine-code.js:12:3', '    at node:internal/timers:5:6'];
  expect(extractErrors(log)).toEqual([
    ...['Error: ENOENT: no such file or directory, open', ...frames, "  code: 'ENOENT',"],
    ...['SyntaxError: [message left out]', ...frames],
    'A saved state did not wake',
  ]);
});

test.each([
  [
    'The disk in /srv/my data/tasks/t_1 could not be opened.',
    'The disk in [data folder]/tasks/t_1 could not be opened.',
  ],
  ["Could not open '/mnt/Client X/a.b/disk': denied", "Could not open '[path]': denied"],
  ['~/Project Falcon/qemu. Install it again.', '[path]. Install it again.'],
  ['Cannot read C:\\Users\\Ada Byron\\x.txt: busy', 'Cannot read [path]: busy'],
  ['It cannot open /dev/shm/falcon/plan.txt.', 'It cannot open [path].'],
  ['/usr/bin/bwrap cannot bind /mnt/falcon, nor /dev/kvm.', '/usr/bin/bwrap cannot bind [path], nor /dev/kvm.'],
  ['No answer from https://mirror.corp.example/debian.', 'No answer from https://[address].'],
  ['gate.corp.example:8080, as Ada Byron on ada-laptop', '[proxy], as [account] on [computer]'],
  [
    'Set it like http://host:port, and/or run as root in a vm',
    'Set it like http://host:port, and/or run as root in a vm',
  ],
])('%j tells nothing of the user as %j', (text, expected) => {
  const names = {
    'gate.corp.example:8080': '[proxy]',
    'ada-laptop': '[computer]',
    root: '[account]',
    vm: '[computer]',
  };
  const anonymise = createAnonymiser({ '/srv/my data': '[data folder]' }, { ...names, 'ada byron': '[account]' });
  expect(anonymise(text)).toBe(expected);
});

test("a failed start keeps its words only where they are about the sandbox, and not the user's files", () => {
  const told = (code) => omitPrivateDetail({ at: '', task: 't_1', event: 'failed', code, detail: 'words' }).detail;
  expect(['vm_boot_failed', 'folder_missing', 'sync_failed', 'internal'].map(told)).toEqual([
    'words',
    ...Array(3).fill('[message left out]'),
  ]);
});
