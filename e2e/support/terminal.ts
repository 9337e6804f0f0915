import { spawn } from 'node:child_process';
import { Screen } from '../../electron/engine/tasks/processes/terminals/screen.ts';
import { CLI, until } from './world.ts';

export const SIZE = { cols: 100, rows: 30 };

/** Waits until `read` returns a text or a pattern. On a timeout, the error shows what was read instead. */
function waitForScreenText(read, wanted) {
  return until(() => (typeof wanted === 'string' ? read().includes(wanted) : read().match(wanted)), 60).catch(() => {
    throw new Error(`${JSON.stringify(String(wanted))} never came: ${JSON.stringify(read().slice(-1500))}`);
  });
}

/**
 * Attaches a client with its own connection and screen to one terminal. While `stalled` is set, the client acknowledges
 * no output.
 */
export async function viewTerminal(world, task, terminal?, size = SIZE) {
  const { peer, close } = await world.connect();
  const number = terminal ?? (await peer.call('terminal/open', { task, ...size })).number;
  const view = 'test';
  const send = (keys) => peer.call('terminal/write', { view, data: Buffer.from(keys).toString('base64') });
  const acknowledge = () => peer.call('terminal/acknowledge', { view }).catch(() => {});
  let screen: Screen;
  let owed = 0;
  const viewer = {
    number,
    close,
    type: send,
    received: [],
    ending: null,
    stalled: false,
    /** Returns the screen's present contents, as escape sequences and text. */
    drawn: () => screen.replay(100),
    shows: (text) => waitForScreenText(viewer.drawn, text),
    resize(to) {
      screen.resize(to);
      return peer.call('terminal/resize', { view, ...to });
    },
    resume() {
      viewer.stalled = false;
      for (; owed > 0; owed--) acknowledge();
    },
  };
  peer.on('terminal/output', ({ kind, text }) => {
    viewer.received.push({ kind, text });
    // The screen answers queries through `send`, as a real terminal would.
    if (kind !== 'more') screen = new Screen(size, send);
    screen.write([text]).then(() => (viewer.stalled ? owed++ : acknowledge()));
  });
  peer.on('terminal/end', ({ status, reason }) => {
    viewer.ending = { status, reason };
  });
  await peer.call('terminal/attach', { task, terminal: number, view, ...size });
  return viewer;
}

/** Runs the `guesthouse` command on a real pseudo-terminal. */
export function runCliOnTerminal(world, ...args) {
  const command = [process.execPath, CLI, ...args].map((word) => `'${word}'`).join(' ');
  const child = spawn('script', ['-qec', `stty cols 101 rows 31; ${command}`, '/dev/null'], { env: world.env });
  const terminal = {
    output: '',
    type: (keys) => child.stdin.write(keys),
    shows: (text) => waitForScreenText(() => terminal.output, text),
    status: new Promise((settle) => child.on('close', settle)),
  };
  child.stdout.setEncoding('utf8').on('data', (text) => {
    terminal.output += text;
  });
  return terminal;
}
