import { closeSync } from 'node:fs';
import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { getSystemErrorMessage } from 'node:util';

// Node cannot pass a descriptor to another program over a socket, so this file calls the C library. The struct layouts
// are those of 64-bit systems.

const [AF_UNIX, SOCK_STREAM, SOCK_CLOEXEC, SCM_RIGHTS] = [1, 1, 0o2_000_000, 1];
const IS_MAC = process.platform === 'darwin';

/** Builds a `struct cmsghdr` that carries one descriptor. */
function buildRightsMessage(descriptor: number): Int32Array {
  return IS_MAC
    ? Int32Array.of(16, 0xffff, SCM_RIGHTS, descriptor)
    : Int32Array.of(20, 0, 1, SCM_RIGHTS, descriptor, 0);
}

async function loadLibc() {
  const { default: koffi } = await import('koffi');
  const library = koffi.load(null);
  const part = koffi.struct({ base: 'const char *', length: 'size_t' });
  const length = IS_MAC ? 'int' : 'size_t';
  const message = koffi.struct({
    name: 'void *',
    nameLength: 'int',
    parts: koffi.pointer(part),
    partCount: length,
    control: 'int *',
    controlLength: length,
    flags: 'int',
  });
  return {
    socketpair: library.func('int socketpair(int, int, int, void *)'),
    sendmsg: library.func('sendmsg', 'long', ['int', koffi.pointer(message), 'int']),
    failure: (): Error => new Error(`QEMU could not be handed a descriptor: ${getSystemErrorMessage(-koffi.errno())}`),
  };
}

let libc: ReturnType<typeof loadLibc> | undefined;

/** Sends a descriptor over `carrier`, along with a short text. */
export async function sendDescriptor(carrier: Duplex, text: string, descriptor: number): Promise<void> {
  libc ??= loadLibc();
  const { sendmsg, failure } = await libc;
  const carrierDescriptor = (carrier as Duplex & { _handle?: { fd: number } | null })._handle?.fd;
  if (carrierDescriptor === undefined) throw new Error('QEMU has ended');
  const control = buildRightsMessage(descriptor);
  const parts = { base: text, length: Buffer.byteLength(text) };
  const message = {
    name: null,
    nameLength: 0,
    parts,
    partCount: 1,
    control,
    controlLength: control.byteLength,
    flags: 0,
  };
  if (Number(sendmsg(carrierDescriptor, message, 0)) !== parts.length) throw failure();
}

/** Makes a socket pair, sends one end as `sendDescriptor` does, and returns the other end. */
export async function sendSocket(carrier: Duplex, text: string): Promise<Socket> {
  libc ??= loadLibc();
  const { socketpair, failure } = await libc;
  const pair = new Int32Array(2);
  if (socketpair(AF_UNIX, SOCK_STREAM | (IS_MAC ? 0 : SOCK_CLOEXEC), 0, pair) < 0) throw failure();
  const [ours = -1, theirs = -1] = pair;
  try {
    await sendDescriptor(carrier, text, theirs);
    return new Socket({ fd: ours, writable: false }).on('error', () => {});
  } catch (error) {
    closeSync(ours);
    throw error;
  } finally {
    closeSync(theirs);
  }
}
