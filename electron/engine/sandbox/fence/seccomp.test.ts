import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { QEMU_DENIED_SYSCALLS } from '../qemu/confinement/filter.ts';
import { buildSeccompFilter, DENIED_SYSCALLS, ENOSYS_SYSCALLS, INSPECTED_SYSCALLS } from './seccomp.ts';

const ABIS = { x64: 0xc000003e, arm64: 0xc00000b7, i386: 0x40000003, arm: 0x40000028 };
const ACTIONS = { 2147418112: 'allow', 2147483648: 'kill', 327681: 'EPERM', 327718: 'ENOSYS', 327777: 'EAFNOSUPPORT' };

/** Runs a filter as the kernel would. */
function judge(filter: Buffer, abi: number, number: number, ...args: bigint[]) {
  const data = Buffer.alloc(64);
  data.writeUInt32LE(number, 0);
  data.writeUInt32LE(abi, 4);
  for (const [index, value] of args.entries()) data.writeBigUInt64LE(value, 16 + 8 * index);
  for (let at = 0, held = 0; ; at += 8) {
    const [code, value] = [filter.readUInt16LE(at), filter.readUInt32LE(at + 4)];
    if (code === 0x06) return ACTIONS[value];
    if (code === 0x20) held = data.readUInt32LE(value);
    else at += 8 * filter[at + ({ 21: held === value, 53: held >= value, 69: (held & value) !== 0 }[code] ? 2 : 3)];
  }
}

describe.each([
  ['x64', 0, '/usr/include/x86_64-linux-gnu/asm/unistd_64.h'],
  ['arm64', 1, '/usr/include/asm-generic/unistd.h'],
] as const)('on %s', (name, column, header) => {
  const filter = buildSeccompFilter(name);
  const on = (number, ...args) => judge(filter, ABIS[name], number, ...args);
  const numbers = (table) => Object.values(table).flatMap((each) => each[column] ?? []);

  test('the listed calls are refused, and every other is let through', () => {
    for (let number = 0; number < 600; number++) {
      const expected = numbers(DENIED_SYSCALLS).includes(number)
        ? 'EPERM'
        : numbers(ENOSYS_SYSCALLS).includes(number)
          ? 'ENOSYS'
          : 'allow';
      expect([number, on(number, 1n)]).toEqual([number, expected]);
    }
  });

  test('a call of any other ABI kills', () => {
    const others = Object.entries(ABIS).filter(([each]) => each !== name);
    expect([...others.map(([, abi]) => judge(filter, abi, 1)), on(0x40000001)]).toEqual([
      'kill',
      'kill',
      'kill',
      'kill',
    ]);
  });

  test('arguments decide for clone, ioctl and sockets, whatever their upper half holds', () => {
    const [clone, ioctl, socket, pair] = numbers(INSPECTED_SYSCALLS);
    for (const flag of [17, 25, 26, 27, 28, 29, 30]) expect(on(clone, (1n << BigInt(flag)) | 17n)).toBe('EPERM');
    expect([on(clone, 0x3d0f00n), on(ioctl, 0n, 0x5413n)]).toEqual(['allow', 'allow']);
    for (const request of [0x5412n, 0x541cn, 0x1_0000_5412n]) expect(on(ioctl, 0n, request)).toBe('EPERM');
    const families = (call) =>
      Array.from({ length: 64 }, (_, each) => each).filter((each) => on(call, BigInt(each)) === 'allow');
    expect([families(socket), families(pair), on(socket, 0x1_0000_0028n)]).toEqual([
      [1, 2, 10, 16],
      [1, 2, 10, 16],
      'EAFNOSUPPORT',
    ]);
  });

  test.skipIf(!existsSync(header))("the numbers are those of the kernel's headers", () => {
    const defined = Object.fromEntries(
      [...readFileSync(header, 'utf8').matchAll(/__NR(?:3264)?_(\w+)\s+(\d+)/g)].map(([, call, number]) => [
        call,
        Number(number),
      ]),
    );
    const newest = Math.max(...Object.values(defined));
    // Calls that are newer than the headers cannot be checked.
    const known = Object.entries(QEMU_DENIED_SYSCALLS).filter(([, each]) => each[column] < newest);
    for (const [call, each] of [
      ...Object.entries({ ...DENIED_SYSCALLS, ...ENOSYS_SYSCALLS, ...INSPECTED_SYSCALLS }),
      ...known,
    ])
      expect([call, each[column]]).toEqual([call, defined[call] ?? null]);
  });
});
