/** The library would skip text before the first line, and would tolerate other headers than "Hash". */
const CLEARSIGNED_HEADER = /^-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: .*\n)*\n/;

/** The library reads armour leniently, so this accepts only the layout that gpg writes. */
function isStrictlyClearsigned(document: string): boolean {
  const [, signatureMarker] = document.match(/^-----.*/gm) ?? [];
  return (
    CLEARSIGNED_HEADER.test(document) && signatureMarker === '-----BEGIN PGP SIGNATURE-----' && !document.includes('\r')
  );
}

/**
 * Verifies a clearsigned document, such as Debian's InRelease, and returns only the text that was signed. The result is
 * null unless at least one signature is valid and made with `armoredKey`, which must be neither expired nor revoked.
 * Debian signs with several keys, so signatures of other keys are ignored.
 */
export async function readSignedText(document: Buffer, armoredKey: string): Promise<string | null> {
  // The library is large and only a builder VM needs it, so it is not loaded when the engine starts.
  const { enums, readCleartextMessage, readKey, verify } = await import('openpgp');
  const key = await readKey({ armoredKey });
  const strongHashes: unknown[] = [enums.hash.sha256, enums.hash.sha384, enums.hash.sha512];
  try {
    const cleartextMessage = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(document);
    if (!isStrictlyClearsigned(cleartextMessage)) return null;
    const message = await readCleartextMessage({ cleartextMessage });
    const { data, signatures } = await verify({ message, verificationKeys: key });
    return await Promise.any(
      signatures.map(async ({ keyID, signature, verified }) => {
        await verified;
        // `verified` checks the key only as of the time that the signature claims. This checks it as of now.
        await key.getSigningKey(keyID);
        const [packet] = (await signature).packets;
        if (packet?.signatureType === enums.signature.text && strongHashes.includes(packet.hashAlgorithm)) return data;
        throw new Error('The signature is not over text, or its hash is weak.');
      }),
    );
  } catch {
    // The document is malformed, or none of its signatures counts.
    return null;
  }
}
