import { createReadStream, createWriteStream, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { extract, pack } from 'tar-stream';

// QEMU's vsock needs a device of the host's kernel. So the guest runs bridge.py, which relays a serial port to its own
// vsock.

/**
 * Copies a seed archive, adding bridge.py and a first line in `init` that starts it. With `parks`, a first line in
 * `boot` runs park.sh.
 */
export async function addBridgeToSeed(seed, copy, port, parks) {
  const [reader, writer] = [extract(), pack()];
  const writing = pipeline(writer, createWriteStream(copy));
  const firstLines = {
    init: `(/usr/sbin/modprobe vsock_loopback; exec /usr/bin/python3 -ESB /run/guesthouse/bridge.py ${port}) &\n`,
    ...(parks && { boot: '[ -e /parked ] || exec sh /seed/park.sh\n' }),
  };
  for await (const entry of createReadStream(seed).pipe(reader)) {
    const { name, mode } = entry.header;
    const content = await buffer(entry);
    writer.entry({ name, mode }, name in firstLines ? firstLines[name] + content : content);
  }
  for (const name of ['bridge.py', 'park.sh']) writer.entry({ name }, readFileSync(join(import.meta.dirname, name)));
  writer.finalize();
  await writing;
}

/**
 * Serves the vsock's Unix socket. Like vfkit, it accepts every connection, and closes those that the guest does not
 * take. Also like vfkit, it passes the guest's end-of-file on to the host, but never the host's to the guest.
 */
export function serveVsock(path, serial) {
  let isFree = false;
  let current = null;
  const send = (kind, data = Buffer.alloc(0)) => {
    const header = Buffer.from(`${kind}....`);
    header.writeUInt32BE(data.length, 1);
    return serial.write(Buffer.concat([header, data]));
  };
  let unread = Buffer.alloc(0);
  serial.on('drain', () => current?.resume());
  serial.on('data', (data) => {
    unread = Buffer.concat([unread, data]);
    while (unread.length >= 5 && unread.length >= 5 + unread.readUInt32BE(1)) {
      const frame = unread.subarray(0, 5 + unread.readUInt32BE(1));
      unread = unread.subarray(frame.length);
      if (frame.toString('latin1', 0, 1) === 'D') {
        if (current?.writable) current.write(frame.subarray(5));
        continue;
      }
      current?.end().resume();
      [current, isFree] = [null, true];
    }
  });
  createServer({ allowHalfOpen: true }, (socket) => {
    socket.on('error', () => {});
    if (!isFree) return socket.destroy();
    [current, isFree] = [socket, false];
    send('C');
    socket.on('data', (data) => current === socket && !send('D', data) && socket.pause());
    // The socket closes only once a write to it has failed, and vfkit then closes the guest's connection too.
    socket.once('close', () => current === socket && send('E'));
  }).listen(path);
}
