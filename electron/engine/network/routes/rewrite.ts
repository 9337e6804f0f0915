import { Transform } from 'node:stream';
import type { Route } from '../../../protocol/network.ts';
import { listSecretsToMask } from './request.ts';

/** Maps search strings to their replacements. Both are latin1, with one character per byte, and hold no line break. */
export type Replacements = ReadonlyMap<string, string>;

/**
 * Returns the base64 characters that these bytes alone determine, for each of the three alignments in a longer text.
 */
function toBase64Fragments(bytes: Buffer): string[] {
  return [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
}

function escapeHtml(text: string, apostrophe: string): string {
  const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": apostrophe };
  return text.replace(/[&<>"']/g, (character) => entities[character] ?? character);
}

function toJsonSpellings(text: string): string[] {
  const plain = JSON.stringify(text).slice(1, -1);
  const escaped = (pattern: RegExp): string =>
    plain.replace(pattern, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return [plain, plain.replaceAll('/', '\\/'), escaped(/[^ -~]/g), escaped(/[<>&]/g)];
}

/** Lists the common encodings of a secret in text. */
export function listSecretSpellings(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const hex = bytes.toString('hex');
  const spellings = [secret, ...toBase64Fragments(bytes), hex, hex.toUpperCase()].flatMap((text) => {
    const inUrl = encodeURIComponent(text.toWellFormed());
    return [
      text,
      text.replaceAll('+', '-').replaceAll('/', '_'),
      ...toJsonSpellings(text),
      ...toJsonSpellings(JSON.stringify(text).slice(1, -1)),
      ...['&#39;', '&#x27;'].map((apostrophe) => escapeHtml(text, apostrophe)),
      ...[inUrl, inUrl.replaceAll('%2F', '/'), inUrl.replace(/%../g, (code) => code.toLowerCase())],
      encodeURIComponent(inUrl),
      new URLSearchParams({ '': text }).toString().slice(1),
    ];
  });
  return [...new Set(spellings)];
}

/** Maps each encoding of a route's secrets to the same number of asterisks, so that content lengths stay valid. */
export function buildSecretMasks(route: Route, secret: string): Replacements {
  const secrets = listSecretsToMask(route, secret);
  const masks = secrets
    .flatMap(listSecretSpellings)
    .map((text) => Buffer.from(text).toString('latin1'))
    .map((raw): [string, string] => [raw, '*'.repeat(raw.length)]);
  // Without its last zero byte, this string matches UTF-16 of either byte order.
  const wide = (text: string): string => Buffer.from(text, 'utf16le').toString('latin1').replace(/\0$/, '');
  return new Map([...masks, ...secrets.map((each): [string, string] => [wide(each), wide('*'.repeat(each.length))])]);
}

/** Maps links to the upstream to links to the route's local address. */
export function buildLinkReplacements({ upstream, address }: Route): Replacements {
  const { origin, port, pathname, protocol } = new URL(upstream);
  const origins = port ? [origin] : [origin, `${origin}:${protocol === 'https:' ? 443 : 80}`];
  const local = new URL(address).origin + pathname;
  const escaped = (text: string): string => text.replaceAll('/', '\\/');
  return new Map(
    origins.flatMap((each) => [
      [each + pathname, local],
      [escaped(each + pathname), escaped(local)],
    ]),
  );
}

/** Replaces strings in a text or a stream, even where a match spans chunks. */
export class Rewriter {
  readonly #replacements: Replacements;
  readonly #pattern: RegExp;
  readonly #longest: number;

  constructor(replacements: Replacements) {
    this.#replacements = replacements;
    const sought = [...this.#replacements.keys()].sort((a, b) => b.length - a.length);
    this.#pattern = new RegExp(sought.map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|'), 'g');
    this.#longest = sought[0]?.length ?? 0;
  }

  rewriteText(text: string): string {
    return text.replace(this.#pattern, (found) => this.#replacements.get(found) ?? '');
  }

  createStream(): Transform {
    let held = '';
    return new Transform({
      transform: (chunk: Buffer, _encoding, next) => {
        const text = held + chunk.toString('latin1');
        // The amount held back must not depend on whether it resembles the secret, or the timing would reveal the
        // secret.
        let cut = Math.max(text.length - this.#longest + 1, text.lastIndexOf('\n') + 1);
        for (const { index, 0: found } of text.matchAll(this.#pattern)) {
          if (index < cut && index + found.length > cut) {
            cut = index + found.length;
            break;
          }
        }
        held = text.slice(cut);
        next(null, Buffer.from(this.rewriteText(text.slice(0, cut)), 'latin1'));
      },
      flush: (next) => next(null, Buffer.from(this.rewriteText(held), 'latin1')),
    });
  }
}
