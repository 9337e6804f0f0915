import { execFileSync } from 'node:child_process';
import {
  closeSync,
  copyFileSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { findQemu } from './backend.ts';
import { createDisk, freezeDisk, listLayers, QCOW2_DISK } from './disk.ts';
import { branchDisk, deleteUnusedLayers, MAX_LAYERS } from './layer-chain.ts';
import { isDiskTruncated } from './truncation.ts';

const GB = 1024 ** 3;
const BLOCK = 32 * 1024;
/** Pairs of these share a cluster, and they lie in three L2 tables. */
const OFFSETS = [0, 5 * GB, 64 * GB - 6 * BLOCK].flatMap((start) => [0, 1, 2, 3, 4, 5].map((at) => start + at * BLOCK));

async function createMachine() {
  const root = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const machine = join(root, 'machine');
  mkdirSync(machine);
  await createDisk(join(machine, QCOW2_DISK));
  return { root, machine, expected: new Map(OFFSETS.map((offset) => [offset, 0])) };
}

/** Runs qemu-io commands in a real QEMU that has no guest. */
function runInQemu(directory, commands) {
  const drive = `if=none,id=disk,format=qcow2,discard=unmap,cache=unsafe,file=${join(directory, QCOW2_DISK)}`;
  const input = `${commands.map((command) => `qemu-io disk "${command}"\n`).join('')}quit\n`;
  const args = ['-machine', 'none', '-nodefaults', '-display', 'none', '-monitor', 'stdio', '-drive', drive];
  // QEMU drops the output that a full pipe does not take, so it writes to a file.
  const log = join(directory, 'qemu.log');
  const descriptor = openSync(log, 'w');
  execFileSync(findQemu() as string, args, { input, stdio: ['pipe', descriptor, descriptor] });
  closeSync(descriptor);
  const output = readFileSync(log, 'utf8');
  expect(output.match(/^.*(failed|corrupt).*/gim)).toBeNull();
  expect(output.match(/ ops; /g)).toHaveLength(commands.length);
}

/** Writes to some blocks, and discards one cluster. */
function work(directory, expected, round) {
  const written = OFFSETS.filter((_, at) => (at + round) % 7 === 0);
  const discarded = OFFSETS[(round * 8) % OFFSETS.length];
  for (const offset of written) expected.set(offset, round);
  expected.set(discarded, 0).set(discarded + BLOCK, 0);
  runInQemu(directory, [
    ...written.map((offset) => `write -P ${round} ${offset} ${BLOCK}`),
    `discard ${discarded} ${2 * BLOCK}`,
  ]);
}

function verify(directory, expected) {
  const reads = [...expected].map(([offset, byte]) => `read -P ${byte} ${offset} ${BLOCK}`);
  runInQemu(directory, reads);
}

async function createDeepMachine(depth) {
  const made = await createMachine();
  for (let round = 1; round <= depth; round++) {
    work(made.machine, made.expected, round);
    await freezeDisk(made.machine);
  }
  return made;
}

test('forks keep a chain short, and every machine reads what it held', async () => {
  const { root, machine, expected } = await createMachine();
  const forks = new Map();
  for (let round = 1; round <= MAX_LAYERS + 5; round++) {
    work(machine, expected, round);
    const fork = join(root, `fork-${round}`);
    await branchDisk(machine, fork);
    expect(await listLayers(fork)).toHaveLength(Math.min(round, MAX_LAYERS));
    if (round >= MAX_LAYERS) forks.set(fork, new Map(expected));
  }
  expect([(await listLayers(machine)).length, await isDiskTruncated(machine)]).toEqual([MAX_LAYERS, false]);
  for (const [directory, held] of [...forks, [machine, expected]]) verify(directory, held);
});

test('a long chain is shortened in one merge, which leaves a large layer shared', async () => {
  const { root, machine, expected } = await createMachine();
  runInQemu(machine, [`write -P 99 ${GB} 16M`]);
  await freezeDisk(machine);
  const large = join(machine, (await listLayers(machine))[0]);
  const { ino } = statSync(large);
  for (let round = 1; round <= MAX_LAYERS + 3; round++) {
    work(machine, expected, round);
    await freezeDisk(machine);
  }
  await branchDisk(machine, join(root, 'fork'));
  expect([(await listLayers(machine)).length, statSync(large).ino]).toEqual([MAX_LAYERS, ino]);
  verify(machine, expected.set(GB, 99));
});

test('damaged layers are not merged, and none is deleted', async () => {
  const { root, machine } = await createDeepMachine(MAX_LAYERS + 1);
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const layers = await listLayers(machine);
  for (const name of layers) truncateSync(join(machine, name), statSync(join(machine, name)).size - 3 * BLOCK);
  await branchDisk(machine, join(root, 'fork'));
  expect([await listLayers(machine), logged.mock.calls.length]).toEqual([layers, 1]);
});

test('what a crash left beside the chain is deleted, unless the chain cannot be followed', async () => {
  const { machine, expected } = await createDeepMachine(2);
  const [disk, layers] = [join(machine, QCOW2_DISK), await listLayers(machine)];
  linkSync(disk, join(machine, 'layer-01.qcow2'));
  copyFileSync(join(machine, layers[0]), join(machine, 'layer-02.qcow2'));
  const whole = readFileSync(disk);
  for (const damage of [() => writeFileSync(disk, 'damaged'), () => createDisk(disk, `../machine/${layers[0]}`)]) {
    await damage();
    await deleteUnusedLayers(machine);
    expect(await listLayers(machine)).toHaveLength(4);
  }
  writeFileSync(disk, whole);
  await deleteUnusedLayers(machine);
  expect(await listLayers(machine)).toEqual(layers);
  verify(machine, expected);
});
