import type { Duplex } from 'node:stream';
import ssh2, { type Client } from 'ssh2';
import type { KeyPair } from './keys.ts';

const GREETING = 'guesthouse link\n';

/** Resolves when the guest has opened its end, and leaves the stream at the first byte of SSH. */
function awaitGreeting(stream: Duplex): Promise<void> {
  return new Promise((resolve, reject) => {
    const read = (): void => {
      const greeting: Buffer | null = stream.read(GREETING.length);
      if (!greeting) return;
      stream.off('readable', read);
      if (greeting.toString() === GREETING) resolve();
      else reject(new Error('the guest sent something other than its greeting'));
    };
    stream.on('readable', read);
    stream.once('close', () => reject(new Error('the link closed before the guest answered')));
  });
}

/** Logs in over a byte stream to a guest that holds exactly this host key. The caller sets the deadline. */
export async function connectLink(stream: Duplex, hostKey: KeyPair, clientKey: KeyPair): Promise<Client> {
  await awaitGreeting(stream);
  const client = new ssh2.Client();
  return new Promise((resolve, reject) => {
    client.on('error', reject);
    client.once('close', () => reject(new Error('the link closed during the login')));
    client.once('ready', () => resolve(client));
    client.connect({
      sock: stream,
      username: 'root',
      privateKey: clientKey.private,
      hostVerifier: (key: Buffer) => key.equals(hostKey.blob),
      // Three times as fast as chacha20 in an emulated guest.
      algorithms: { cipher: ['aes128-gcm@openssh.com'], serverHostKey: ['ssh-ed25519'] },
      readyTimeout: 0,
      keepaliveInterval: 5000,
      keepaliveCountMax: 5,
    });
  });
}
