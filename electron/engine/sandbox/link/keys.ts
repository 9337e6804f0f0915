import ssh2 from 'ssh2';

export interface KeyPair {
  /** Both keys are in OpenSSH's text formats. */
  private: string;
  public: string;
  /** The public key in SSH's wire format. */
  blob: Buffer;
}

/** The blob has two length-prefixed fields: "ssh-ed25519" and the key's 32 bytes. */
const BLOB_LENGTH = 4 + 11 + 4 + 32;

export function generateKeyPair(): KeyPair {
  for (;;) {
    const pair = ssh2.utils.generateKeyPairSync('ed25519');
    const blob = Buffer.from(pair.public.split(' ')[1] ?? '', 'base64');
    // ssh2 drops a leading zero byte, which spoils about one key in 256. Such a key is generated again.
    if (blob.length === BLOB_LENGTH && !(ssh2.utils.parseKey(pair.private) instanceof Error)) return { ...pair, blob };
  }
}
