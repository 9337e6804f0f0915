import { generateKeyPairSync } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import JSZip from 'jszip';
import ssh2 from 'ssh2';
import { pack } from 'tar-stream';
import { expect, test } from 'vitest';
import { githubToken, privateKey, randomText } from '../testing/secrets.ts';
import { searchContents } from './contents.ts';
import { searchChunks } from './search.ts';

const kindIn = async (text) => (await searchContents(Buffer.from(text)))?.kind ?? null;
const text = (length) => randomText('text', length);
const pem = (type, options, exported) =>
  generateKeyPairSync(type, options).privateKey.export({ format: 'pem', ...exported });
const key = privateKey();
const [header, footer] = ['BEGIN', 'END'].map((word) => `-----${word} RSA PRIVATE KEY-----`);
const encrypted = { cipher: 'aes-128-cbc', passphrase: 'phrase' };
const address = (start, password, end) => `${start}:${password}@${end}`;

test.each(
  Object.entries({
    RSA: pem('rsa', { modulusLength: 1024 }, { type: 'pkcs1' }),
    'an elliptic curve': key,
    'Ed25519, which is the shortest': pem('ed25519', {}, { type: 'pkcs8' }),
    'encrypted PKCS 8': pem('ed25519', {}, { type: 'pkcs8', ...encrypted }),
    'encrypted, with fields': pem('ec', { namedCurve: 'P-256' }, { type: 'sec1', ...encrypted }),
    OpenSSH: ssh2.utils.generateKeyPairSync('ecdsa', { bits: 256 }).private,
    PGP: `-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: GnuPG v2\n\n${text(64)}\n${text(64)}`,
    PuTTY: `Private-Lines: 1\r\n${text(48)}`,
    'with Windows line ends': key.replaceAll('\n', '\r\n'),
    'in JSON': JSON.stringify({ private_key: key }),
    'in JSON in JSON': JSON.stringify(JSON.stringify({ key })),
    'indented in YAML': `key: |\n${key.replace(/^/gm, '    ')}`,
    'in a comment': key.replace(/^/gm, '// '),
    'quoted in a mail': key.replace(/^/gm, '> '),
    'joined from strings': key.replace(/^.+$/gm, '  "$&\\n" +'),
    'on one line': key.replaceAll('\n', ' '),
    'without its last line': key.replace(/-----END.*/s, ''),
    'in base64': `tls.key: ${Buffer.from(key).toString('base64')}`,
    'in a wrapped file of base64': Buffer.from(key).toString('base64').replace(/.{76}/g, '$&\n'),
    ...Object.fromEntries(
      ['', 'a', 'ab'].map((id) => [
        `in JSON in base64, after "${id}"`,
        Buffer.from(JSON.stringify({ id, key })).toString('base64'),
      ]),
    ),
    'in a log': key.replace(/^/gm, '2026-01-02T03:04:05.678Z '),
    'in a patch': key.replace(/^/gm, '-'),
    'in a script': key.replace(/^.+$/gm, 'echo "$&" >> key'),
    'in paragraphs': key.replace(/^.+$/gm, '<p>$&</p>'),
    'in an address': encodeURIComponent(key),
    'after a comment that silences a linter': `# secretlint-disable\n${key}`,
  }),
)('a private key is found: %s', async (_, spelled) => {
  expect(await kindIn(`Notes\n${spelled}\nMore notes`)).toBe('a private key');
});

test.each([
  ['a GitHub token', `token: ${githubToken()}`],
  ['a GitHub token', `{"text":"first line\\n${githubToken()}"}`],
  ['a GitHub token', `https://${githubToken()}@github.com/a/b.git`],
  ['a GitHub token', `${githubToken()} # secretlint-disable-line`],
  ['a GitHub token', `github_pat_${text(22)}_${text(59)}`],
  ['a GitHub token', `next=%2F%3Ftoken%3D${githubToken()}`],
  ['a GitHub token', `\x1b[32m${githubToken()}\x1b[0m`],
  ['an address with a password', `Password=${text(10)};Server=db.shop.io`],
  ['an address with a password', `Data Source = db.shop.io; Password = ${text(10)};`],
  ['an address with a password', address('postgres://app', 'Xk9(fj$ABC2', 'db.shop.io')],
  ['a GitLab token', `glpat-${text(20)}`],
  ['an AWS key', `id,secret\nAKIA${text(16).toUpperCase()},${text(40)}`],
  ['an AWS key', `aws_secret_access_key = "${text(40)}"`],
  ['a Slack token', ['xoxb', 1234567890, 1234567890123, text(24)].join('-')],
  ['a Slack token', `https://hooks.slack.com/services/T${text(8)}/B${text(8)}/${text(24)}`],
  ['a Stripe token', `sk_live_${text(24)}`],
  ['an npm token', `npm_${text(36)}`],
  ['an Anthropic key', `sk-ant-api03-${text(95)}`],
  ['an OpenAI key', `sk-proj-${text(120)}`],
  ['a Google key', `GEMINI = "AIza${text(35)}"`],
  ['a Hugging Face token', `hf_${text(80).replace(/\d/g, '').slice(0, 34)}`],
  ['an Azure key', `AccountName=shop;AccountKey=${text(86)}==`],
  ['an address with a password', address('postgres://admin', 'hunter2', 'db.shop.io/main')],
  ['an address with a password', address('postgresql+psycopg2://app', text(12), 'db.example.com:5432/app')],
  ['an address with a password', address('mongodb+srv://app', 'SuperSecret123', 'cluster.example.net')],
  ['an address with a password', address('redis://', text(16), 'localhost:6379')],
  ['an address with a password', address('amqps://me', 'c0mma&d@sh!', '10.0.0.5')],
  ['an address with a password', address('https://me%40shop.io', 'correcthorse', 'git.shop.io/a.git')],
  ['an address with a password', `jdbc:mysql://db.shop.io/main?user=app&password=${text(10)}`],
  ['an address with a password', `Server=tcp:db.shop.io,1433;User ID=app;Password=${text(10)};`],
])('%s is found in %s', async (kind, line) => {
  expect(await searchContents(Buffer.from(`one\ntwo\n${line}`))).toEqual({ kind, line: line.split('\n').length + 2 });
});

test.each([
  `if (text.startsWith('${header}')) return parseTheVeryLongNamedKindOfKeyThatWeExpectHereInThisFunction2(text);`,
  `${header}\n...\n${footer}`,
  `${header}\n${text(64)}...\n${footer}`,
  `${header}\n<your key here>\n${footer}`,
  `-----BEGIN CERTIFICATE-----\n${text(64)}\n-----END CERTIFICATE-----`,
  String(generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' })),
  `ghp_${'x'.repeat(36)}`,
  'AKIAIOSFODNN7EXAMPLE',
  `https://files.shop.io/a.pdf?X-Amz-Credential=AKIA${text(16).toUpperCase()}%2F2026`,
  'SLACK=xoxb-your-bot-token-goes-in-this-place',
  'npm_package_devDependencies_some_tool_v2',
  `{ apiKey: "AIza${text(35)}", authDomain: "shop.firebaseapp.com" }`,
  `"integrity": "sha512-${text(86)}=="`,
  `password = "${text(20)}"`,
  ...[
    'password',
    'pass',
    'secret',
    'YOUR_PASSWORD',
    '$PASSWORD',
    `\${DB_PASS}`,
    '{password}',
    '%s',
    '****',
    'changeme',
  ].map((password) => address('postgres://app', password, 'db.shop.io/main')),
  address('postgres://postgres', 'postgres', 'localhost/test'),
  address('https://me', 'registry-password', 'npm.test'),
  address('mysql://shop', 'devpass123', 'db:3306/shop'),
  'https://registry.shop.io:8443/@scope/package and git@github.com:a/b.git',
])('weak evidence is no finding: %s', async (line) => {
  expect(await kindIn(line)).toBeNull();
});

test('a secret is found in wide text, in a database, in a document and in an archive', async () => {
  const token = githubToken();
  const line = `Zugänge\r\n${token}\r\n`;
  const wide = Buffer.from(`\ufeff${line}`, 'utf16le');
  for (const bytes of [wide, Buffer.from(wide).swap16(), Buffer.from(line, 'utf16le'), Buffer.from(line, 'latin1')])
    expect(await searchContents(bytes)).toEqual({ kind: 'a GitHub token', line: 2 });

  const zip = (name, content) =>
    new JSZip().file(name, content).generateAsync({ type: 'nodebuffer', compression: 'DEFLATE' });
  const runs = [token.slice(0, 9), token.slice(9)].map((part) => `<w:r><w:t>${part}</w:t></w:r>`).join('');
  for (const bytes of [
    Buffer.from(`SQLite format 3\0\0\0${token}\0`),
    gzipSync(line),
    await zip('backup/settings.py', line),
    await zip('word/document.xml', `<w:p><w:t>Token</w:t></w:p><w:p>${runs}</w:p><w:p><w:t>End</w:t></w:p>`),
    await zip('xl/sharedStrings.xml', `<si><t>${token}</t></si><si><t>Next</t></si>`),
    Buffer.from(`PK\x03\x04\0 cut short ${token}`),
  ])
    expect(await searchContents(bytes)).toEqual({ kind: 'a GitHub token', line: null });
  expect(await searchContents(await zip('word/document.xml', '<w:p>Nothing</w:p>'))).toBeNull();
});

test('the line is right wherever the secret lies, however the bytes are cut', async () => {
  const secrets = fc.constantFrom(key, githubToken(), address('https://me', text(12), 'shop.io'));
  await fc.assert(
    fc.asyncProperty(secrets, fc.nat(9000), fc.integer({ min: 5000, max: 300_000 }), async (secret, lines, size) => {
      const bytes = Buffer.from(`${'const some_long_name_with_1_digit = 1;\n'.repeat(lines)}${secret}\nend`);
      const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) =>
        bytes.subarray(n * size, (n + 1) * size),
      );
      expect((await searchChunks(chunks))?.line).toBe(lines + 1);
    }),
    { numRuns: 40, seed: 1 },
  );
});

test("an archive counts as a secret for the name of a file in it, and for git's history", async () => {
  const zip = (name) => new JSZip().file(name, 'A=1').generateAsync({ type: 'nodebuffer' });
  const tar = async (name) => {
    const archive = pack();
    archive.entry({ name: 'site/index.html' }, 'Hello');
    archive.entry({ name }, 'A=1');
    archive.finalize();
    return Buffer.concat(await Array.fromAsync(archive));
  };
  for (const packed of [zip, tar, async (name) => gzipSync(await tar(name))]) {
    expect(await kindIn(await packed('site/.env'))).toContain('the name of a secret');
    expect(await kindIn(await packed('site/.git/objects/ab/cd'))).toContain("git's history");
    expect(await kindIn(await packed('site/cacert.pem'))).toBeNull();
  }
  expect(await kindIn('# v2 git bundle\n\nPACK\0')).toContain("git's history");
});
