import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';

// Starting Node and loading the CLI takes ten times as long as most of its commands, and the tests run thousands of them.
// So the built CLI is compiled once as a function, and each run of that function gets a `process` object of its own.

const AsyncFunction = (async () => {}).constructor;
const compiled = new Map();

/** The bundle imports nothing but Node's own modules, and each import becomes a call of `load`. */
function compile(path) {
  const body = readFileSync(path, 'utf8')
    .replace(/^#!.*/, '')
    .replace(
      /^import (\w+|\{[^}]*\}) from (["']node:[^;]+);/gm,
      (_line, names, module) => `const ${names.replaceAll(' as ', ': ')} = load(${module});`,
    )
    .replaceAll('import.meta', 'meta');
  return new AsyncFunction('process', 'load', 'meta', body);
}

/** Runs the CLI at `path` without input, and gives its exit status and output. */
export async function runCliInProcess(path, args, env, cwd) {
  if (!compiled.has(path)) compiled.set(path, compile(path));
  const output = { stdout: '', stderr: '' };
  const collect = (name) =>
    new Writable({
      write(chunk, _encoding, next) {
        output[name] += chunk;
        next();
      },
    });
  const ownProcess = Object.assign(new EventEmitter(), {
    argv: [process.execPath, path, ...args],
    // These variables of `npm run cli` make the CLI resolve relative paths against `cwd`.
    env: { ...env, npm_lifecycle_event: 'cli', INIT_CWD: cwd },
    platform: process.platform,
    stdin: Readable.from([]),
    stdout: collect('stdout'),
    stderr: collect('stderr'),
    exitCode: 0,
  });
  const load = (name) => (name === 'node:process' ? ownProcess : process.getBuiltinModule(name));
  await compiled.get(path)(ownProcess, load, { url: pathToFileURL(path).href });
  return { status: ownProcess.exitCode, ...output };
}
