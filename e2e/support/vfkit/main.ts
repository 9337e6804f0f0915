import { spawn } from 'node:child_process';
import { appendFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { EMULATED_KERNEL_OPTIONS } from '../../../electron/engine/sandbox/qemu/arguments.ts';
import { QemuMonitor } from '../../../electron/engine/sandbox/qemu/monitor.ts';
import { EMULATED_X64_CPU } from '../../../electron/engine/sandbox/qemu/profiles.ts';
import { addBridgeToSeed, serveVsock } from './bridge.ts';
import { checkFiles, parseVfkitArguments } from './grammar.ts';
import { planSavedKernel } from './saved-kernel.ts';

// Stands in for vfkit on Linux: main.ts ARCH LOG KERNELS ARGUMENTS... It boots the guest in QEMU with the devices that
// Apple's machine would have, so with no serial port but the virtio console. LOG gets a line for each start and each REST
// call. KERNELS is the folder for saved kernels, or empty if every machine is to boot in full.

const [arch, log, kernels, ...args] = process.argv.slice(2);
const appendToLog = (entry) => appendFileSync(log, `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
const escapeCommas = (value) => value.replaceAll(',', ',,');

process.on('uncaughtException', (error) => {
  console.error(`Error: ${error.message}`);
  process.exit(1);
});

const machine = parseVfkitArguments(args);
checkFiles(machine, arch);
const { vsock, disks } = machine;
appendToLog({ event: 'start', machine, mode: statSync(dirname(machine.control)).mode & 0o777 });
const files = disks.map(({ path }) => path);
files[2] = join(dirname(machine.control), 'seed');
const savedKernel = kernels ? planSavedKernel(kernels, machine) : null;
await addBridgeToSeed(disks[2].path, files[2], vsock.port, savedKernel !== null);

const qemu = spawn(
  arch === 'arm64' ? 'qemu-system-aarch64' : 'qemu-system-x86_64',
  [
    ...['-nodefaults', '-no-user-config', '-nic', 'none', '-display', 'none', '-accel', 'tcg', '-m', machine.memory],
    ...(arch === 'arm64' ? ['-M', 'virt', '-cpu', 'cortex-a72'] : ['-M', 'q35']),
    ...(arch === 'arm64' ? [] : ['-cpu', EMULATED_X64_CPU]),
    ...['-kernel', machine.kernel, '-initrd', machine.initrd, '-append'],
    // The guest is told to expect connections from vsock's loopback address, where the bridge is, in place of the
    // host's.
    `${machine.cmdline.replace(/guesthouse\.vsock=\d+/, '$&,1')} ${EMULATED_KERNEL_OPTIONS}`,
    ...disks.flatMap(({ readonly }, place) => [
      '-drive',
      `if=virtio,format=raw,file=${escapeCommas(files[place])},${readonly ? 'readonly=on' : 'discard=unmap'}`,
    ]),
    ...(savedKernel?.args ?? []),
    ...(machine.hasRandom ? ['-device', 'virtio-rng-pci'] : []),
    ...['-device', 'virtio-serial-pci', '-chardev', `file,id=console,path=${escapeCommas(machine.console)}`],
    ...['-device', 'virtconsole,chardev=console'],
    ...['-chardev', 'socket,id=bridge,fd=3', '-device', 'virtserialport,chardev=bridge,name=stand-in'],
    ...['-chardev', 'socket,id=monitor,fd=4', '-qmp', 'chardev:monitor'],
  ].map(String),
  { stdio: ['ignore', 'inherit', 'inherit', 'pipe', 'pipe'] },
);
qemu.once('exit', (status) => process.exit(status ?? 1));
for (const stream of qemu.stdio) stream?.on('error', () => {});
const monitor = new QemuMonitor(qemu.stdio[4]);
await savedKernel?.resume(monitor, qemu.stdio[3]);
serveVsock(vsock.socket, qemu.stdio[3]);

let state = 'Running';
const CHANGES = {
  Pause: { from: ['Running'], to: 'Paused', command: 'stop' },
  Resume: { from: ['Paused'], to: 'Running', command: 'cont' },
  Stop: { from: ['Running'], to: 'Running', command: 'system_powerdown' },
  HardStop: { from: ['Running', 'Paused'], to: 'Stopped', command: 'quit' },
};
createServer(async (request, response) => {
  const answer = (status, body) => response.writeHead(status).end(body && JSON.stringify(body));
  if (request.url !== '/vm/state') return answer(404);
  if (request.method === 'GET') return answer(200, { state: `VirtualMachineState${state}` });
  const body = await json(request).catch(() => null);
  if (!body) return answer(400, { error: 'not JSON' });
  appendToLog({ event: body.state });
  const change = CHANGES[body.state];
  if (!change?.from.includes(state)) return answer(500, { error: `no ${body.state} while ${state}` });
  state = change.to;
  await monitor.execute(change.command).catch(() => {});
  answer(202);
}).listen(machine.control);
