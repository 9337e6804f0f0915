// Stops the containers of an engine that has died. Root in a container could keep it from ending by itself, so this does
// it from outside. Each line of input lists the commands that stop all containers that run now.
import { createInterface } from 'node:readline';
import { tryRunProgram } from '../../base/child-process.ts';
import { takeLock } from '../../store/lock.ts';

const DEADLINE_MS = 15_000;

// The next engine waits for this lock, so that no container is stopped after that engine has started it again.
const lock = takeLock(process.argv[2] ?? '');
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});
let latest = '[]';
for await (const line of createInterface({ input: process.stdin })) if (line.endsWith('.')) latest = line.slice(0, -1);
const commands: [string, ...string[]][] = JSON.parse(latest);
const options = { timeout: DEADLINE_MS, killSignal: 'SIGKILL', windowsHide: true } as const;
await Promise.all(commands.map(([program, ...args]) => tryRunProgram(program, args, options)));
lock?.release();
