// This script is bundled and run on Node for Windows as `wine.js BASE`. It writes its results to BASE/seen.json.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from 'node:fs';
import { createConnection, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { spawnTethered } from '../../electron/engine/base/child-process.ts';
import { orNull } from '../../electron/engine/base/errors.ts';
import { renameWithRetry } from '../../electron/engine/base/held-files.ts';
import { readTexts } from '../../electron/engine/folders/testing/tree.ts';
import { World } from '../../electron/engine/folders/testing/world.ts';

const [base, role] = process.argv.slice(2);
const home = join(base, 'data');
const env = {
  ...process.env,
  GUESTHOUSE_HOME: home,
  GUESTHOUSE_CACHE: join(base, 'cache'),
  GUESTHOUSE_KEYCHAIN: 'off',
};
const address = () => JSON.parse(readFileSync(join(home, 'engine.json'), 'utf8'));
const cliArguments = (args) => [join(base, 'app', 'dist', 'cli.js'), '--json', ...args];
const cli = (...args) => JSON.parse(spawnSync(process.execPath, cliArguments(args), { env, encoding: 'utf8' }).stdout);
const FOR_EVER = ['-e', 'setInterval(() => {}, 1000)'];

async function waitForExit(pid) {
  for (let tries = 0; tries < 300; tries++) {
    try {
      process.kill(pid, 0);
    } catch {
      return true;
    }
    await sleep(100);
  }
  process.kill(pid);
  return false;
}

async function lifeline() {
  const own = spawnTethered(process.execPath, FOR_EVER, 'KILL');
  own.terminate();
  await own.ended;
  const holder = spawn(process.execPath, [process.argv[1], base, 'holder'], { detached: true });
  const pid = Number(await once(holder.stdout, 'data'));
  const ranBefore = process.kill(pid, 0);
  holder.kill('SIGKILL');
  return { ranBefore, endedWithHolder: await waitForExit(pid) };
}

async function engine() {
  const folder = join(base, 'Shop');
  mkdirSync(folder);
  const made = cli('new', '--folder', folder);
  if (made.error) throw new Error(`${made.error.message}\n${readFileSync(join(home, 'engine.log'), 'utf8')}`);
  const first = address();
  const refused = cli('new', '--folder', home.toUpperCase()).error?.code;

  let toStranger = '';
  const stranger = createConnection(first.socket).on('error', () => {});
  stranger.on('data', (data) => {
    toStranger += data;
  });
  stranger.write('{"jsonrpc":"2.0","id":1,"method":"engine/status","params":{}}\n'.repeat(3));
  await new Promise((closed) => stranger.once('close', closed));

  process.kill(first.pid, 'SIGKILL');
  await waitForExit(first.pid);
  let toStandIn = 0;
  const standIn = createServer((socket) => {
    socket.on('error', () => {}).write(Buffer.alloc(64));
    socket.on('data', (data) => {
      toStandIn += data.length;
    });
  });
  await once(standIn.listen(first.socket), 'listening');
  await once(spawn(process.execPath, cliArguments(['tasks']), { env }), 'exit');
  standIn.close();

  const keptTask =
    cli('tasks')
      .map(({ id }) => id)
      .join() === made.task;
  const second = address();
  const problems = cli('doctor').checks.filter(({ ok }) => !ok);
  cli('engine', 'stop');
  return {
    pipes: [first.socket, second.socket],
    refused,
    answeredStranger: toStranger.includes('jsonrpc'),
    toStandIn,
    keptTask,
    problems,
    stopped: (await waitForExit(second.pid)) && !existsSync(join(home, 'engine.json')),
  };
}

async function folders() {
  const world = await World.with({ 'a.txt': 'old', 'gone.txt': 'gone', 'Readme.md': 'mine' });
  writeFileSync(join(world.home, 'outside.txt'), 'outside');
  const outside = await world.copy.host.stat('..\\outside.txt');
  await world.agent({
    'a.txt': 'new',
    'gone.txt': null,
    'sub/é.txt': 'added',
    'README.md': 'twin',
    nul: 'x',
    'a:b': 'x',
  });
  const contents = () =>
    Object.fromEntries(
      ['a.txt', 'gone.txt', 'Readme.md', 'sub/é.txt']
        .filter((name) => existsSync(join(world.root, name)))
        .map((name) => [name, readFileSync(join(world.root, name), 'utf8')]),
    );
  const { held } = await world.apply();
  const applied = contents();
  await world.scan();
  const left = world.names().sort();
  await world.undo();
  return { outside, held: held.map(({ path }) => path).sort(), applied, left, undone: contents() };
}

/** Opens a file for a moment without sharing it, as a virus scanner may. */
function hold(path) {
  const descriptor = openSync(path, 0x10000000);
  setTimeout(() => closeSync(descriptor), 300);
}

async function scanner() {
  const world = await World.with({ 'a.txt': 'old' });
  await world.agent({ 'a.txt': 'new', 'b.txt': 'added' });
  // Each new version is held from just before its first rename.
  const seen = new Set();
  world.disk.fault = ({ name }, proceed) => {
    const staged = name.startsWith('rename') ? readdirSync(world.root).filter((each) => each.endsWith('.tmp')) : [];
    for (const each of staged.filter((file) => !seen.has(file))) hold(join(world.root, each));
    for (const each of staged) seen.add(each);
    return proceed();
  };
  const { held } = await world.apply();

  const [from, to] = [join(world.home, 'own.new'), join(world.home, 'own')];
  writeFileSync(from, 'own');
  hold(from);
  const refused = orNull(() => renameSync(from, to)) === null;
  await renameWithRetry(from, to);
  return { held, files: readTexts(world.root), wasHeld: seen.size > 0, refused, own: readFileSync(to, 'utf8') };
}

if (role === 'holder') {
  process.stdout.write(String(spawnTethered(process.execPath, FOR_EVER, 'KILL').child.pid));
} else {
  const seen = { platform: process.platform };
  for (const [name, part] of Object.entries({ lifeline, engine, folders, scanner }))
    seen[name] = await part().catch((error) => error.stack);
  writeFileSync(join(base, 'seen.json'), JSON.stringify(seen));
  process.exit(0);
}
