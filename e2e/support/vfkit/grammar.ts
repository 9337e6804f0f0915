import { openSync, readSync, statSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import { parseArgs } from 'node:util';

// This parses vfkit's command line as its manual and its own parser define it, as far as a Linux guest without a
// network needs. Every other option is refused, above all a network card or a shared folder.

const DEVICES = {
  'virtio-blk': { path: 'value', readonly: 'flag', deviceId: 'value' },
  'virtio-rng': {},
  'virtio-serial': { logFilePath: 'value' },
  'virtio-vsock': { port: 'value', socketURL: 'value', connect: 'flag', listen: 'flag' },
};

function demand(holds, complaint) {
  if (!holds) throw new Error(complaint);
}

function optionsOf(owner, parts, known) {
  const options = parts.filter(Boolean).map((part) => {
    const [, key, value = ''] = /^([^=]*)(?:=(.*))?$/s.exec(part);
    demand(known[key], `unknown option for ${owner}: ${key}`);
    demand((known[key] === 'flag') === (value === ''), `unexpected value for ${owner} '${key}' option: ${value}`);
    return [key, value || true];
  });
  return Object.fromEntries(options);
}

function whole(text, name) {
  demand(/^[1-9]\d*$/.test(text), `invalid argument "${text}" for ${name}`);
  return Number(text);
}

function socketAt(path) {
  demand(isAbsolute(path) && Buffer.byteLength(path) < 104, `invalid socket path: ${path}`);
  demand(new URL(`unix://${path}`).pathname === path, `the socket would be at an escaped path: ${path}`);
  return path;
}

/** A comma inside quotation marks does not separate a bootloader's options, though it does separate a device's. */
function bootloaderOf(text = '') {
  demand(text.split('"').length % 2 === 1, 'mismatched "');
  const [type, ...parts] = text.match(/(?:[^,"]|"[^"]*")+/g) ?? [];
  demand(type === 'linux', `unknown bootloader type: ${type}`);
  const { kernel, initrd, cmdline } = optionsOf('linux', parts, { kernel: 'value', initrd: 'value', cmdline: 'value' });
  demand(kernel && initrd && /^"[^"]*"$/.test(cmdline), 'a kernel, an initrd and a quoted command line are needed');
  return { kernel, initrd, cmdline: cmdline.slice(1, -1) };
}

export function parse(args) {
  const flags = ['cpus', 'memory', 'bootloader', 'restful-uri', 'log-level'].map((name) => [name, { type: 'string' }]);
  const options = { ...Object.fromEntries(flags), device: { type: 'string', multiple: true, default: [] } };
  const { values } = parseArgs({ args, options });
  demand(['debug', 'info', 'error', undefined].includes(values['log-level']), 'unknown log level');
  demand(values['restful-uri']?.startsWith('unix:///'), 'the REST service must be on a Unix socket');
  const devices = values.device.map((device) => {
    const [type, ...parts] = device.split(',');
    demand(DEVICES[type], `unknown device type: ${type}`);
    return { type, ...optionsOf(type, parts, DEVICES[type]) };
  });
  const all = (type) => devices.filter((device) => device.type === type);
  const [vsock] = all('virtio-vsock');
  demand(!vsock || (vsock.connect && !vsock.listen), 'the guest could dial the host');
  for (const { path } of all('virtio-blk')) demand(isAbsolute(path ?? ''), `a disk needs an absolute path: ${path}`);
  return {
    cpus: whole(values.cpus, '--cpus'),
    memory: whole(values.memory, '--memory'),
    ...bootloaderOf(values.bootloader),
    control: socketAt(values['restful-uri'].slice('unix://'.length)),
    console: all('virtio-serial')[0]?.logFilePath,
    hasRandom: all('virtio-rng').length > 0,
    disks: all('virtio-blk'),
    vsock: vsock && { port: whole(vsock.port, 'port'), socket: socketAt(vsock.socketURL) },
  };
}

export function bytesAt(path, position) {
  const bytes = Buffer.alloc(4);
  readSync(openSync(path), bytes, 0, 4, position);
  return bytes.toString('latin1');
}

export function checkFiles({ kernel, disks }, arch) {
  demand(arch !== 'arm64' || bytesAt(kernel, 0x38) === 'ARMd', `kernel must be uncompressed: ${kernel}`);
  for (const { path } of disks)
    demand(bytesAt(path, 0) !== 'QFI\xfb' && statSync(path).size % 512 === 0, `not a raw disk image: ${path}`);
}
