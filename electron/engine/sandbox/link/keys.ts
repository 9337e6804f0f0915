import ssh2 from 'ssh2';

export interface KeyPair {
  /** In OpenSSH's formats. */
  private: string;
  public: string;
  /** The public key as SSH sends it. */
  blob: Buffer;
}

/** Two length-prefixed fields: "ssh-ed25519" and 32 bytes. */
const BLOB_LENGTH = 4 + 11 + 4 + 32;

export function generateKeyPair(): KeyPair {
  for (;;) {
    const pair = ssh2.utils.generateKeyPairSync('ed25519');
    const blob = Buffer.from(pair.public.split(' ')[1] ?? '', 'base64');
    // ssh2 drops a leading zero byte, which spoils about one key in 256.
    if (blob.length === BLOB_LENGTH && !(ssh2.utils.parseKey(pair.private) instanceof Error)) return { ...pair, blob };
  }
}
