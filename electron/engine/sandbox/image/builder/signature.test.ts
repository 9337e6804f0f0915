import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readKey } from 'openpgp';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { readSignedText } from './signature.ts';

const home = mkdtempSync(join(tmpdir(), 'guesthouse-test-'));
const run = (program, args, input) =>
  execFileSync(program, args, { input, env: { ...process.env, GNUPGHOME: home }, stdio: 'pipe' }).toString();
const gpg = (args, input) => run('gpg', ['--batch', '--passphrase', '', ...args], input);
const sign = (text, signers = ['archive'], hash = 'SHA256', more = []) =>
  gpg([...more, '--clearsign', ...signers.flatMap((name) => ['-u', name]), '--digest-algo', hash], text);
const exportKey = (name) => gpg(['--export', '--armor', name]);
const findFingerprints = (listing) => listing.match(/(?<=^fpr:+)\w+/gm);
const read = (document, armoredKey = key) => readSignedText(Buffer.from(document), armoredKey);

const TEXT = 'Codename: trixie\nOrigin: Débian';
const BEGIN_SIGNATURE = '-----BEGIN PGP SIGNATURE-----';
let key = '';
let signed = '';

beforeAll(() => {
  gpg(['--quick-generate-key', 'archive', 'rsa2048', 'sign']);
  gpg(['--quick-generate-key', 'stranger', 'ed25519', 'sign']);
  key = exportKey('archive');
  signed = sign(`${TEXT}\n`);
});

afterAll(() => {
  run('gpgconf', ['--kill', 'all']);
  rmSync(home, { recursive: true, force: true });
});

test.each(['SHA256', 'SHA384', 'SHA512'])('the text that gpg signed with %s is returned', async (hash) => {
  const document = sign(`- dash\nspace \t\n\n${BEGIN_SIGNATURE}\nend é\n`, ['archive'], hash);
  expect(await read(document)).toBe(`- dash\nspace\n\n${BEGIN_SIGNATURE}\nend é`);
});

test.each(['MD5', 'SHA1', 'RIPEMD160', 'SHA224'])('a signature with %s is refused', async (hash) => {
  expect(await read(sign(TEXT, ['archive'], hash))).toBeNull();
});

test('among several signatures, that of our key decides', async () => {
  expect(await read(sign(TEXT, ['stranger', 'archive']))).toBe(TEXT);
  expect(await read(sign(TEXT, ['archive', 'stranger']))).toBe(TEXT);
  expect(await read(sign(TEXT, ['stranger']))).toBeNull();
});

test("a stranger's good signature does not make up for ours over another text", async () => {
  const forged = sign('Forged', ['stranger']);
  const readPackets = (document) =>
    Buffer.from(/\n\n([\w+/\n]+)/.exec(document.split(BEGIN_SIGNATURE)[1])[1], 'base64');
  const packets = Buffer.concat([forged, signed].map(readPackets)).toString('base64');
  const document = `${forged.split(BEGIN_SIGNATURE)[0]}${BEGIN_SIGNATURE}\n\n${packets}\n-----END PGP SIGNATURE-----\n`;
  expect([await read(document, exportKey('stranger')), await read(document)]).toEqual(['Forged', null]);
});

test('text after the signature is never returned', async () => {
  expect(await read(`${signed}Extra: 1\n`)).toBe(TEXT);
  expect(await read(signed + sign('Forged', ['stranger']))).toBe(TEXT);
  expect(await read(sign('Forged', ['stranger']) + signed)).toBeNull();
});

test.each([
  ['a changed line', (document) => document.replace('trixie', 'sid')],
  ['text before the header', (document) => `Extra: 1\n${document}`],
  ['a byte order mark', (document) => `\ufeff${document}`],
  ['another header', (document) => document.replace('Hash:', 'Comment: 1\nHash:')],
  ['a carriage return', (document) => document.replace('trixie', 'tri\rxie')],
  ['another marker', (document) => `${document.replace(BEGIN_SIGNATURE, '-----OTHER-----')}${BEGIN_SIGNATURE}\n`],
])('a document with %s is refused', async (_name, change) => {
  expect(await read(change(signed))).toBeNull();
});

test('a detached signature over binary data does not pass for one over text', async () => {
  const detached = gpg(['--detach-sign', '--armor', '-u', 'archive', '--digest-algo', 'SHA256'], 'one line');
  expect(await read(`-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\none line\n${detached}`)).toBeNull();
});

test('a document that is cut short is refused', async () => {
  for (let length = 0; length < signed.length - 2; length++) expect(await read(signed.slice(0, length))).toBeNull();
});

test.each([
  ['never', TEXT],
  ['1y', null],
])('a key of 2020 whose expiry is %s gives %j, though it was valid when it signed', async (expiry, expected) => {
  const name = `expires-${expiry}`;
  gpg(['--faked-system-time', '20200101T000000', '--quick-generate-key', name, 'rsa2048', 'sign', expiry]);
  const document = sign(TEXT, [name], 'SHA256', ['--faked-system-time', '20200201T000000']);
  expect(await read(document, exportKey(name))).toBe(expected);
});

test('a subkey signs for its key, until the key is revoked', async () => {
  gpg(['--quick-generate-key', 'revoked', 'rsa2048', 'cert']);
  const [fingerprint] = findFingerprints(gpg(['--list-keys', '--with-colons', 'revoked']));
  gpg(['--quick-add-key', fingerprint, 'rsa2048', 'sign']);
  const document = sign(TEXT, ['revoked']);
  expect(await read(document, exportKey('revoked'))).toBe(TEXT);
  const certificate = readFileSync(join(home, 'openpgp-revocs.d', `${fingerprint}.rev`), 'utf8');
  gpg(['--import'], certificate.replace(':-----BEGIN', '-----BEGIN'));
  expect(await read(document, exportKey('revoked'))).toBeNull();
});

test("the key that we carry is Debian's for trixie, and the library accepts it for signing", async () => {
  const path = join(import.meta.dirname, '../../../../../vm-images/builder/debian-archive-key.asc');
  const subkey = 'B8E5F13176D2A7A75220028078DBA3BC47EF2265';
  expect(findFingerprints(gpg(['--show-keys', '--with-colons', path]))).toEqual([
    '04B54C3CDCA79751B16BC6B5225629DF75B188BD',
    subkey,
  ]);
  const carried = await readKey({ armoredKey: readFileSync(path, 'utf8') });
  expect((await carried.getSigningKey()).getFingerprint()).toBe(subkey.toLowerCase());
});
