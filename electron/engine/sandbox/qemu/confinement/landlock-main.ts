// This program puts itself under Landlock and a seccomp filter, and then executes another program, which keeps both.
// Usage: landlock-main REQUEST PROGRAM ARGS...

import { closeSync, fstatSync, openSync } from 'node:fs';
import { getSystemErrorMessage } from 'node:util';
import koffi from 'koffi';
import type { LandlockRequest } from './wrappers.ts';

const [CREATE_RULESET, ADD_RULE, RESTRICT_SELF] = [444, 445, 446];
const [ASK_VERSION, PATH_BENEATH] = [1, 1];
const [EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, TRUNCATE] = [1n, 2n, 4n, 8n, 1n << 14n];
/** These two bits restrict abstract Unix sockets and signals. */
const SCOPES = 3n;
const [PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER] = [22, 38, 2];
const CAPABILITIES_VERSION = 0x2008_0522;
const [O_PATH, F_SETFD] = [0o10_000_000, 2];

const library = koffi.load(null);

function callLibc(name: string, ...values: (number | ArrayBufferView)[]): number {
  const types = values.map((value) => (typeof value === 'number' ? 'long' : 'void *'));
  const result = library.func(name, 'int', types)(...values);
  if (result < 0) throw new Error(getSystemErrorMessage(-koffi.errno()));
  return result;
}

function restrictFiles({ view }: LandlockRequest): void {
  const version = callLibc('syscall', CREATE_RULESET, 0, 0, ASK_VERSION);
  // Landlock's first version has 13 access rights, and the next two versions add one each.
  const handled = (1n << BigInt(12 + Math.min(version, 3))) - 1n;
  const attributes = BigUint64Array.of(handled, 0n, version >= 6 ? SCOPES : 0n);
  const ruleset = callLibc('syscall', CREATE_RULESET, attributes, attributes.byteLength, 0);
  const allow = (path: string, rights: bigint): void => {
    const descriptor = openSync(path, O_PATH);
    const granted = (rights | (fstatSync(descriptor).isDirectory() ? READ_DIR : 0n)) & handled;
    callLibc('syscall', ADD_RULE, ruleset, PATH_BENEATH, BigUint64Array.of(granted, BigInt(descriptor)), 0);
    closeSync(descriptor);
  };
  for (const path of view.read) allow(path, READ_FILE | EXECUTE);
  for (const path of [...view.write, ...view.devices]) allow(path, READ_FILE | WRITE_FILE | TRUNCATE);
  callLibc('syscall', RESTRICT_SELF, ruleset, 0);
}

function restrictSyscalls(filter: Buffer): void {
  const instructions = koffi.alloc('uint8_t', filter.length);
  koffi.encode(instructions, 'uint8_t', [...filter], filter.length);
  const program = BigUint64Array.of(BigInt(filter.length / 8), BigInt(koffi.address(instructions)));
  callLibc('prctl', PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0);
}

try {
  const [json = '', ...argv] = process.argv.slice(2);
  const request: LandlockRequest = JSON.parse(json);
  const execv = library.func('int execv(const char *, const char **)');
  // Node has marked every inherited descriptor close-on-exec, which is undone here.
  for (const descriptor of request.descriptors) callLibc('fcntl', descriptor, F_SETFD, 0);
  // Each restriction applies only to this thread, which is the one that survives the exec.
  callLibc('prctl', PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  restrictFiles(request);
  // Root drops its capabilities here, and no_new_privs keeps the next program from regaining them.
  callLibc('capset', Uint32Array.of(CAPABILITIES_VERSION, 0), new Uint32Array(6));
  restrictSyscalls(Buffer.from(request.filter, 'base64'));
  execv(argv[0], [...argv, null]);
  throw new Error(`${argv[0]}: ${getSystemErrorMessage(-koffi.errno())}`);
} catch (error) {
  console.error(`landlock: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
