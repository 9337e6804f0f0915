import { describe, expect, test } from 'vitest';
import { LocalBackend } from '../local/backend.ts';
import { createFullAccessEnclosure } from '../local/full-access.ts';
import { explainBubblewrapError } from './bubblewrap-errors.ts';
import { createFenceEnclosure } from './choose.ts';
import { buildCertificateVariables, seatbeltArguments } from './seatbelt.ts';
import { findToolchainRefusal } from './toolchains.ts';
import { buildVisibilityLayers, isPathVisible } from './visibility.ts';

test('a private folder is hidden wherever it lies, and a toolchain within it is not', () => {
  const layers = buildVisibilityLayers(
    ['/usr'],
    ['/usr/home/ada/.nvm', '/opt/kit', '/srv/app'],
    ['/usr/home/ada', '/opt/kit/data', '/srv/app', '/usr', '/'],
  );
  const shown = ['/usr/bin/cat', '/usr/home/adam', '/usr/home/ada/.nvm/node', '/opt/kit/bin'];
  const hidden = ['/usr/home/ada/.ssh', '/opt/kit/data/db', '/opt/kitchen', '/srv/app/.env', '/etc', '/'];
  expect([...shown, ...hidden].filter((path) => isPathVisible(layers, path))).toEqual(shown);
});

describe('a toolchain folder', () => {
  const own = { 'the data folder': '/home/ada/.local/share/guesthouse', 'the socket': '/srv/sockets/guesthouse-1' };

  test.each([
    ['/', 'whole home'],
    ['/home', 'whole home'],
    ['/home/ada', 'whole home'],
    ['/home/ada/.local', 'the data folder'],
    ['/home/ada/.local/share/guesthouse/tasks', 'the data folder'],
    ['/srv', 'the socket'],
    ['/tmp', 'tmp|temporary'],
    ['/run/user/1000', '/run'],
    ['/var', '/var/tmp|/run'],
    ['/proc/1', '/proc'],
    ['/etc', '/etc'],
    ['/home/ada/.ssh', 'credentials'],
    ['/home/ada/.cargo', 'credentials'],
    ['/home/ada/.config/gh', 'credentials'],
    ['/work/tools', 'its own at /work'],
  ])('is refused at %s', (path, why) => expect(findToolchainRefusal(path, own, '/home/ada')).toMatch(new RegExp(why)));

  test.each(['/home/ada/.rustup', '/home/ada/.local/bin', '/opt/jdk', '/nix/store'])('is taken at %s', (path) =>
    expect(findToolchainRefusal(path, own, '/home/ada')).toBeNull(),
  );
});

test.each([
  [
    { 'kernel.apparmor_restrict_unprivileged_userns': '1' },
    'setting up uid map: Permission denied',
    /AppArmor.*profile bwrap \/usr\/bin\/bwrap .*userns/,
  ],
  [
    { 'kernel.apparmor_restrict_unprivileged_userns': '1' },
    'loopback: Failed RTM_NEWADDR: Operation not permitted',
    /AppArmor/,
  ],
  [{ 'user.max_user_namespaces': '0' }, 'No space left on device', /sysctl user.max_user_namespaces=/],
  [
    { 'kernel.unprivileged_userns_clone': '0' },
    'No permissions to create new namespace',
    /unprivileged_userns_clone=1/,
  ],
  [{}, 'Operation not permitted', /inside a container/],
  [{ 'kernel.apparmor_restrict_unprivileged_userns': '1' }, 'Unknown option --as-pid-1', /Install the package/],
])('with %o, the refusal "%s" gets its own remedy', (settings, said, remedy) => {
  const explained = explainBubblewrapError('/usr/bin/bwrap', `bwrap: ${said}\n`, (name) => settings[name] ?? null);
  expect([explained, explained]).toEqual([expect.stringMatching(remedy), expect.stringContaining(said)]);
});

test('Windows has neither a fence nor full access, and is pointed to the virtual machine', async () => {
  const host = { sources: '', toolchains: () => [], hidden: () => [] };
  for (const enclosure of [createFenceEnclosure('win32', host), createFullAccessEnclosure('', 'win32')]) {
    expect((await new LocalBackend(enclosure, '').diagnose()).isolation).toMatchObject([
      {
        available: false,
        enforced: false,
        verified: false,
        problem: expect.stringContaining('Use the virtual machine'),
      },
    ]);
  }
});

test('a Seatbelt profile denies by default, opens only the given ports, and holds no path as text', () => {
  const room = '/Users/ada/Library/x") (allow default) ("/room';
  const layers = buildVisibilityLayers(['/usr'], [], ['/usr/local/var']);
  const [, profile, ...rest] = seatbeltArguments({
    layers,
    root: room,
    sources: '/App/vm-images',
    socket: '/s/warden.sock',
    ports: [5001, 5002],
  });
  const values = Object.fromEntries(rest.filter((word) => /^P\d+=/.test(word)).map((word) => word.split('=')));
  const rules = profile.split('\n').map((rule) => rule.replace(/\(param "(P\d+)"\)/, (_, name) => values[name]));
  expect(profile).not.toMatch(/Users|allow default/);
  expect(profile.split('(').length).toBe(profile.split(')').length);
  expect(rules.slice(0, 2)).toEqual(['(version 1)', '(deny default)']);
  expect(rules.filter((rule) => rule.startsWith('(allow file-write*'))).toEqual(
    ['work', 'home', 'scratch', 'tmp'].map((name) => `(allow file-write* (subpath ${room}/${name}))`),
  );
  expect(rules.filter((rule) => rule.includes('network-outbound'))).toEqual([
    '(allow network-outbound (remote ip "localhost:5001"))',
    '(allow network-outbound (remote ip "localhost:5002"))',
  ]);
  expect(rules.filter((rule) => /subpath \/usr(\/local\/var)?\)\)$/.test(rule))).toEqual([
    '(allow file-read* file-map-executable (subpath /usr))',
    '(deny file-read* file-map-executable (subpath /usr/local/var))',
  ]);
  // A later rule wins, so the one file of Homebrew's settings is allowed after every folder has been denied.
  const lastDenial = rules.findLastIndex((rule) => rule.startsWith('(deny file-read*'));
  expect(rules.slice(lastDenial)).toEqual(
    expect.arrayContaining([
      '(allow file-read* (literal /opt/homebrew/etc/openssl@3/openssl.cnf))',
      '(allow file-read-metadata (literal /opt/homebrew/etc))',
    ]),
  );
  expect(profile).not.toContain('trustd');
});

test.each([
  [null, undefined],
  ['21.2.4', undefined],
  ['24.1.2', undefined],
  ['24.2', 'legacy-certs'],
  ['25.0.1', 'legacy-certs'],
])('in a Seatbelt fence, pip %s gets the option %s', (version, option) => {
  expect(buildCertificateVariables(version)).toEqual({
    GODEBUG: 'x509sslcertoverrideplatform=1',
    PIP_USE_DEPRECATED: option,
  });
});
