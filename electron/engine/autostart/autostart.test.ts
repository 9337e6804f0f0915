import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { SaxesParser } from 'saxes';
import { expect, onTestFinished, test } from 'vitest';
import { adoptLoginSettings } from '../../client/login.ts';
import { findProgram } from '../base/child-process.ts';
import { Autostart } from './autostart.ts';
import { createDesktopEntry, formatDesktopEntry } from './desktop-entry.ts';
import { createLaunchAgent, formatLaunchAgent } from './launchd.ts';
import { describeEntries, planCommands } from './plan.ts';
import { createRunKeyEntry, formatRunCommand } from './run-key.ts';
import { findLoginSystem } from './system.ts';
import { createSystemdEntry, formatUnit } from './systemd.ts';

const ODD = 'a b \'c\' "d" 100%h $HOME `e` \\n <&> é';

function makeFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

function write(path, text = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { mode: 0o755 });
  return path;
}

/** Sets up an installed app on a Linux desktop, whose systemd answers with `systemd.shown`. */
function installOnLinux() {
  const base = makeFolder();
  const place = { home: join(base, 'data'), cache: join(base, 'cache'), appRoot: join(base, 'app') };
  write(join(place.appRoot, 'dist/cli.js'));
  const recordApp = (path) => write(join(place.home, 'window/command.json'), JSON.stringify([path]));
  recordApp(write(join(place.appRoot, 'desktop')));
  const systemd = { shown: 'LoadState=loaded\nActiveState=active\n' };
  const entries = {
    engine: createSystemdEntry(base, 'guesthouse-1', async () => systemd.shown),
    app: createDesktopEntry(base, 'guesthouse-1'),
  };
  const open = (more?) => new Autostart({ ...place, ...more }, { platform: 'linux', entries });
  return { base, ...place, ...entries, systemd, recordApp, open, autostart: open() };
}

test.skipIf(!findProgram('systemd-analyze'))('systemd accepts a unit with any path, and reads its words back', () => {
  const folder = makeFolder();
  const unit = join(folder, 'guesthouse-1.service');
  writeFileSync(unit, formatUnit([join(folder, ODD), '100%h $HOME "x"']));
  const env = { PATH: process.env.PATH, HOME: folder, XDG_RUNTIME_DIR: folder };
  const verify = (more) =>
    spawnSync('systemd-analyze', ['--user', 'verify', unit], { env: { ...env, ...more }, encoding: 'utf8' });
  const { status, stderr } = verify({});
  expect([status, stderr.split('\n').filter((line) => line.includes('guesthouse-1'))]).toEqual([0, []]);
  // The dump quotes words as a shell does. systemd turns $$ into $ only when it runs the command.
  const [, line] = /Command Line: (.*)/.exec(verify({ SYSTEMD_LOG_LEVEL: 'debug' }).stdout);
  const words = execFileSync('sh', ['-c', `printf '%s\\0' ${line}`], { encoding: 'utf8' }).replaceAll('$$', '$');
  expect(words.split('\0')).toEqual(['/bin/sh', '-c', 'exec "$@"', 'sh', join(folder, ODD), '100%h $HOME "x"', '']);
});

test.skipIf(!findProgram('gio'))('GLib starts a desktop entry with any path, and passes its words on', async () => {
  const folder = makeFolder();
  const program = write(join(folder, ODD), '#!/bin/sh\nprintf %s "$1" > "$HOME/seen"\n');
  const entry = write(join(folder, 'guesthouse.desktop'), formatDesktopEntry([program, ODD]));
  execFileSync('gio', ['launch', entry], {
    env: { PATH: process.env.PATH, HOME: folder, DBUS_SESSION_BUS_ADDRESS: 'disabled:' },
  });
  await expect.poll(() => readFileSync(join(folder, 'seen'), 'utf8'), { timeout: 30_000 }).toBe(ODD);
});

test('a launchd agent is well-formed with any path, and only the engine is restarted, after a failure', () => {
  const texts = [];
  const engine = formatLaunchAgent('label', 'engine', [ODD, '--x']);
  const parser = new SaxesParser();
  parser.on('text', (text) => text.trim() && texts.push(text));
  parser.write(engine).close();
  expect(texts.slice(0, 5)).toEqual(['Label', 'label', 'ProgramArguments', ODD, '--x']);
  expect(engine).toContain('<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>');
  expect(formatLaunchAgent('label', 'app', ['app'])).not.toContain('KeepAlive');
});

test('a launchd agent that is disabled is off, and one that runs is not unloaded', async () => {
  const answers = { 'print-disabled': '', print: '\tstate = running\n' };
  const verbs = [];
  const agent = createLaunchAgent(makeFolder(), 'name', 'engine', async ([verb]) => {
    verbs.push(verb);
    return answers[verb] ?? '';
  });
  await agent.write(['node']);
  expect([await agent.isOn(), await agent.start(), verbs.includes('bootout')]).toEqual([true, true, false]);
  answers['print-disabled'] = '\t"app.name.engine" => disabled\n';
  expect(await agent.isOn()).toBe(false);
});

test('a login item on Windows is quoted, refuses what Windows would misread, and can be disabled there', async () => {
  expect(formatRunCommand(['C:\\A b\\app.exe', '--login=D:\\'])).toBe('"C:\\A b\\app.exe" "--login=D:\\\\"');
  for (const path of ['C:\\%TEMP%', 'x'.repeat(260)]) expect(() => formatRunCommand([path])).toThrow('plainer path');
  const isOn = (approval) =>
    createRunKeyEntry('name', async ([, key]) => (key.includes('Approved') ? approval : 'REG_SZ')).isOn();
  const approvals = [null, 'name    REG_BINARY    02000000', 'name    REG_BINARY    03000000'];
  expect(await Promise.all(approvals.map(isOn))).toEqual([true, true, false]);
});

test('the entries of two data folders have different names', () => {
  const [a, b] = ['/a', '/b'].map((home) => findLoginSystem(home).entries.app.place);
  expect(a).not.toBe(b);
});

test('an AppImage and Windows start only the desktop app, and a copy that nothing can start is refused', () => {
  const app = { home: '/data', appRoot: '/mount/app', node: '/node', appCommand: ['/G.AppImage'], mount: undefined };
  const plan = (more, platform = 'linux') => planCommands({ ...app, ...more }, { platform, entries: { engine: {} } });
  expect(plan({ mount: '/mount' })).toEqual({ app: ['/G.AppImage', '--login=/data'] });
  expect(Object.keys(plan({}, 'win32'))).toEqual(['app']);
  expect(Object.keys(plan({ mount: '/another' }))).toEqual(['engine', 'app']);
  expect(() => plan({ mount: '/mount', appCommand: null })).toThrow('guesthouse engine run');
  expect(() => plan({ home: '/a\nExecStartPre=b' })).toThrow('line break');
  expect(() => plan({ appRoot: '/private/AppTranslocation/1/G.app' }, 'darwin')).toThrow('Applications');
});

test('the notes say whether anything runs before a login', () => {
  const describe = (lingering) => describeEntries({ entries: [{ part: 'engine' }], lingering }, 'linux').join(' ');
  expect(describe(false)).toMatch(/Nothing runs before that.*stops when you log out.*loginctl enable-linger/);
  expect(describe(true)).toMatch(/starts with this computer.*no tray icon/);
  expect(describe(null)).not.toContain('inger');
});

test('no key or password is kept, and the service gets the lasting folders of PATH before its own', async () => {
  const { autostart, home, cache, engine, app } = installOnLinux();
  await autostart.turnOn({
    PATH: '/clone/node_modules/.bin:.:/opt/tools:/bin',
    TZ: 'Asia/Tokyo',
    https_proxy: 'http://me:secret@proxy.test',
    ...{ ANTHROPIC_API_KEY: 'secret', GUESTHOUSE_MODEL_KEY: 'secret', HF_TOKEN: 'secret' },
  });
  for (const file of [engine.place, app.place, join(home, 'login.json')])
    expect(readFileSync(file, 'utf8')).not.toContain('secret');
  expect((await autostart.read()).notes.at(-1)).toContain('without https_proxy');
  const env = { PATH: '/usr/bin:/bin' };
  expect(adoptLoginSettings(home, env)).toBe(true);
  expect(env).toEqual({
    PATH: '/opt/tools:/bin:/usr/bin',
    TZ: 'Asia/Tokyo',
    GUESTHOUSE_HOME: home,
    GUESTHOUSE_CACHE: cache,
  });
  await autostart.turnOff();
  expect([adoptLoginSettings(home, {}), existsSync(engine.place), existsSync(app.place)]).toEqual([
    false,
    false,
    false,
  ]);
});

test("the state is the system's, whoever changed it", async () => {
  const { autostart, base, engine, app, systemd } = installOnLinux();
  await autostart.turnOn({});
  expect(await autostart.read()).toMatchObject({ on: true, problem: null, entries: [{}, {}] });
  systemd.shown = 'LoadState=loaded\nActiveState=failed\n';
  expect((await autostart.read()).problem).toContain('journalctl --user -u guesthouse-1.service');
  systemd.shown = null;
  expect((await autostart.read()).problem).toContain('systemd does not answer');
  rmSync(join(base, 'systemd/user/default.target.wants/guesthouse-1.service'));
  expect(await autostart.read()).toMatchObject({ entries: [{ part: 'app' }], lingering: null, problem: null });
  writeFileSync(app.place, 'Hidden=true\n', { flag: 'a' });
  expect([(await autostart.read()).on, await autostart.startService(), existsSync(engine.place)]).toEqual([
    false,
    false,
    true,
  ]);
});

test('entries follow an app that has moved, but one that the user disabled stays so', async () => {
  const { autostart, base, appRoot, engine, app, recordApp, open } = installOnLinux();
  await autostart.turnOn({});
  writeFileSync(app.place, 'Hidden=true\n', { flag: 'a' });
  const moved = join(base, 'moved');
  renameSync(appRoot, moved);
  recordApp(join(moved, 'desktop'));
  const after = open({ appRoot: moved });
  expect((await after.read()).problem).toContain(`${appRoot}/dist/cli.js, which is no longer there`);
  await after.followApp();
  expect(await after.read()).toMatchObject({ problem: null, entries: [{ part: 'engine' }] });
  expect(readFileSync(engine.place, 'utf8')).toContain(`${moved}/dist/cli.js`);
});
