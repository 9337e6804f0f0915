import { unescape as percentDecode } from 'node:querystring';
import type { SecretMatch } from './finding.ts';

const KIND = 'a private key';
const HEADER = /BEGIN(?:(?:[ +]|%20)[A-Z0-9]+){0,2}?(?:[ +]|%20)PRIVATE(?:[ +]|%20)KEY(?: BLOCK)?[ -]-{3,4}/g;
/** Matches what separates the lines of a key that is quoted in source code, JSON, XML or a mail. */
const SEPARATOR = /\\+[rnt]|&#x?\w{1,3};|<br ?\/?>|["'`] {0,2}[+,.&]|^[ \t]{0,40}(?:\/\/ |[#>*;]+)|[\s"'`\\]/gm;
/** Encrypted keys and PGP keys have these fields before their body. */
const FIELD = /(?:Proc-Type|DEK-Info|Version|Comment|Charset): ?[^\n\\]*/g;
/** The shortest key body, for Ed25519, has 64 characters. */
const BODY = /^[A-Za-z0-9+/]{60,}/;
/** Matches the first line of a body in DER or OpenSSH format, whatever a log or a script has put around it. */
const FIRST_LINE = /^(?:(?!BEGIN|END).){0,200}?(?:M[C-I]|b3BlbnNz)[A-Za-z0-9+/]{58}(?![A-Za-z0-9+/]*\.\.\.)/s;
const LOOK_AHEAD = 1000;

const OTHER_FORMATS = /Private-Lines: \d+\s+[A-Za-z0-9+/]{40}|AGE-SECRET-KEY-1[0-9A-Z]{58}/;
/**
 * Matches "--BEGIN" and "PRIVATE" in base64 at each of the three alignments. A line break may split one word, but not
 * both.
 */
const ENCODED = /LS1CRUdJT|0tQkVHSU|tLUJFR0lO|UFJJVkFUR|BSSVZBVE|QUklWQVRF/g;
const LOOK_BEHIND = 48;

/** A header alone is not a key: parsers and manuals are full of headers that are followed by code or by dots. */
function hasBody(spelled: string): boolean {
  const text = /^%0[AD]/i.test(spelled) ? percentDecode(spelled) : spelled;
  const rest = text.replace(FIELD, '').replace(SEPARATOR, '');
  const body = BODY.exec(rest)?.[0];
  if (body === undefined || !/\d/.test(body)) return FIRST_LINE.test(text);
  return !(body.length < 200 && /^(\.\.\.|\[)/.test(rest.slice(body.length)));
}

function indexOfPem(text: string): number | undefined {
  for (const { 0: header, index } of text.matchAll(HEADER))
    if (hasBody(text.slice(index + header.length, index + LOOK_AHEAD))) return index;
  return undefined;
}

/** Finds a key file that is encoded whole in base64, as Kubernetes and CI services store them. */
function indexOfEncoded(text: string): number | undefined {
  for (const { index } of text.matchAll(ENCODED)) {
    const around = text.slice(Math.max(0, index - LOOK_BEHIND), index + LOOK_AHEAD);
    const digits = around.replace(/\\n|[^A-Za-z0-9+/]/g, '');
    const decoded = [0, 1, 2, 3].map((shift) => Buffer.from(digits.slice(shift), 'base64').toString('latin1'));
    if (decoded.some((each) => indexOfPem(each) !== undefined)) return index;
  }
  return undefined;
}

export function findPrivateKey(text: string): SecretMatch | null {
  const index = indexOfPem(text) ?? indexOfEncoded(text) ?? OTHER_FORMATS.exec(text)?.index;
  return index === undefined ? null : { kind: KIND, index };
}
