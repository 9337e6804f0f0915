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

function requireValid(holds, complaint) {
  if (!holds) throw new Error(complaint);
}

function parseOptions(owner, parts, known) {
  const options = parts.filter(Boolean).map((part) => {
    const [, key, value = ''] = /^([^=]*)(?:=(.*))?$/s.exec(part);
    requireValid(known[key], `unknown option for ${owner}: ${key}`);
    requireValid((known[key] === 'flag') === (value === ''), `unexpected value for ${owner} '${key}' option: ${value}`);
    return [key, value || true];
  });
  return Object.fromEntries(options);
}

function parsePositiveInteger(text, name) {
  requireValid(/^[1-9]\d*$/.test(text), `invalid argument "${text}" for ${name}`);
  return Number(text);
}

function checkSocketPath(path) {
  requireValid(isAbsolute(path) && Buffer.byteLength(path) < 104, `invalid socket path: ${path}`);
  requireValid(new URL(`unix://${path}`).pathname === path, `the socket would be at an escaped path: ${path}`);
  return path;
}

/** A comma inside quotation marks does not separate a bootloader's options, though it does separate a device's. */
function parseBootloader(text = '') {
  requireValid(text.split('"').length % 2 === 1, 'mismatched "');
  const [type, ...parts] = text.match(/(?:[^,"]|"[^"]*")+/g) ?? [];
  requireValid(type === 'linux', `unknown bootloader type: ${type}`);
  const { kernel, initrd, cmdline } = parseOptions('linux', parts, {
    kernel: 'value',
    initrd: 'value',
    cmdline: 'value',
  });
  requireValid(
    kernel && initrd && /^"[^"]*"$/.test(cmdline),
    'a kernel, an initrd and a quoted command line are needed',
  );
  return { kernel, initrd, cmdline: cmdline.slice(1, -1) };
}

export function parseVfkitArguments(args) {
  const flags = ['cpus', 'memory', 'bootloader', 'restful-uri', 'log-level'].map((name) => [name, { type: 'string' }]);
  const options = { ...Object.fromEntries(flags), device: { type: 'string', multiple: true, default: [] } };
  const { values } = parseArgs({ args, options });
  requireValid(['debug', 'info', 'error', undefined].includes(values['log-level']), 'unknown log level');
  requireValid(values['restful-uri']?.startsWith('unix:///'), 'the REST service must be on a Unix socket');
  const devices = values.device.map((device) => {
    const [type, ...parts] = device.split(',');
    requireValid(DEVICES[type], `unknown device type: ${type}`);
    return { type, ...parseOptions(type, parts, DEVICES[type]) };
  });
  const all = (type) => devices.filter((device) => device.type === type);
  const [vsock] = all('virtio-vsock');
  requireValid(!vsock || (vsock.connect && !vsock.listen), 'the guest could dial the host');
  for (const { path } of all('virtio-blk'))
    requireValid(isAbsolute(path ?? ''), `a disk needs an absolute path: ${path}`);
  return {
    cpus: parsePositiveInteger(values.cpus, '--cpus'),
    memory: parsePositiveInteger(values.memory, '--memory'),
    ...parseBootloader(values.bootloader),
    control: checkSocketPath(values['restful-uri'].slice('unix://'.length)),
    console: all('virtio-serial')[0]?.logFilePath,
    hasRandom: all('virtio-rng').length > 0,
    disks: all('virtio-blk'),
    vsock: vsock && { port: parsePositiveInteger(vsock.port, 'port'), socket: checkSocketPath(vsock.socketURL) },
  };
}

export function readMagicAt(path, position) {
  const bytes = Buffer.alloc(4);
  readSync(openSync(path), bytes, 0, 4, position);
  return bytes.toString('latin1');
}

export function checkFiles({ kernel, disks }, arch) {
  requireValid(arch !== 'arm64' || readMagicAt(kernel, 0x38) === 'ARMd', `kernel must be uncompressed: ${kernel}`);
  requireValid(arch !== 'amd64' || readMagicAt(kernel, 0x202) === 'HdrS', `kernel must be a bzImage: ${kernel}`);
  for (const { path } of disks)
    requireValid(
      readMagicAt(path, 0) !== 'QFI\xfb' && statSync(path).size % 512 === 0,
      `not a raw disk image: ${path}`,
    );
}
