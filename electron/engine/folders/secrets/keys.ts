import type { Match } from './finding.ts';

const KIND = 'a private key';
const HEADER = /BEGIN (?:[A-Z0-9]+ ){0,2}PRIVATE KEY(?: BLOCK)?[ -]-{3,4}/g;
/** What stands between the lines of a key that is quoted in source code, JSON, XML or a mail. */
const SEPARATOR = /\\+[rnt]|&#x?\w{1,3};|<br ?\/?>|["'`]\s*[+,.&]?\s*[bu]?["'`]|^\s*(?:\/\/ |[#>*;]+)|[\s"'`\\]/gm;
/** An encrypted key, and one of PGP's, has fields before its body. */
const FIELD = /(?:Proc-Type|DEK-Info|Version|Comment|Charset): ?[^\n\\]*/g;
/** The shortest key, for Ed25519, has 64 characters. */
const BODY = /^[A-Za-z0-9+/]{60,}/;
const LOOK_AHEAD = 1000;

const OTHER_FORMATS = /Private-Lines: \d+\s+[A-Za-z0-9+/]{40}|AGE-SECRET-KEY-1[0-9A-Z]{58}/;
/** "-----BEGIN " in base64, as Kubernetes stores a whole key file. */
const ENCODED = /LS0tLS1CRUdJTi[A-Za-z0-9+/]{110,600}/g;

/** A header alone is no key: parsers and manuals are full of them, followed by code or by dots. */
function hasBody(text: string): boolean {
  const rest = text.replace(FIELD, '').replace(SEPARATOR, '');
  const body = BODY.exec(rest)?.[0];
  if (body === undefined) return false;
  return /\d/.test(body) && !(body.length < 200 && /^(\.\.\.|[[(<])/.test(rest.slice(body.length)));
}

function indexOfPem(text: string): number | undefined {
  for (const { 0: header, index } of text.matchAll(HEADER))
    if (hasBody(text.slice(index + header.length, index + LOOK_AHEAD))) return index;
  return undefined;
}

function indexOfEncoded(text: string): number | undefined {
  for (const { 0: encoded, index } of text.matchAll(ENCODED))
    if (indexOfPem(Buffer.from(encoded, 'base64').toString('latin1')) !== undefined) return index;
  return undefined;
}

export function findPrivateKey(text: string): Match | null {
  const index = indexOfPem(text) ?? indexOfEncoded(text) ?? OTHER_FORMATS.exec(text)?.index;
  return index === undefined ? null : { kind: KIND, index };
}
