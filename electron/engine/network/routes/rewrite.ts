import { Transform } from 'node:stream';
import type { Route } from '../../../protocol/network.ts';
import { secretsOf } from './request.ts';

/** What to look for and what to put there, both with one character for each byte. Neither holds a line break. */
export type Replacements = ReadonlyMap<string, string>;

/** The characters that the bytes alone determine, wherever they lie in a longer text. */
function inBase64(bytes: Buffer): string[] {
  return [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString('base64')
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
}

function inHtml(text: string, apostrophe: string): string {
  const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;', "'": apostrophe };
  return text.replace(/[&<>"']/g, (character) => entities[character] ?? character);
}

function inJson(text: string): string[] {
  const plain = JSON.stringify(text).slice(1, -1);
  const escaped = (pattern: RegExp): string =>
    plain.replace(pattern, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return [plain, plain.replaceAll('/', '\\/'), escaped(/[^ -~]/g), escaped(/[<>&]/g)];
}

/** The usual spellings of a secret in text. */
export function spellingsOf(secret: string): string[] {
  const bytes = Buffer.from(secret);
  const hex = bytes.toString('hex');
  const spellings = [secret, ...inBase64(bytes), hex, hex.toUpperCase()].flatMap((text) => {
    const inUrl = encodeURIComponent(text.toWellFormed());
    return [
      text,
      text.replaceAll('+', '-').replaceAll('/', '_'),
      ...inJson(text),
      ...inJson(JSON.stringify(text).slice(1, -1)),
      ...['&#39;', '&#x27;'].map((apostrophe) => inHtml(text, apostrophe)),
      ...[inUrl, inUrl.replaceAll('%2F', '/'), inUrl.replace(/%../g, (code) => code.toLowerCase())],
      encodeURIComponent(inUrl),
      new URLSearchParams({ '': text }).toString().slice(1),
    ];
  });
  return [...new Set(spellings)];
}

/** Each spelling of a route's secrets with as many asterisks, so that lengths stay true. */
export function masksFor(route: Route, secret: string): Replacements {
  const secrets = secretsOf(route, secret);
  const masks = secrets
    .flatMap(spellingsOf)
    .map((text) => Buffer.from(text).toString('latin1'))
    .map((raw): [string, string] => [raw, '*'.repeat(raw.length)]);
  // Without its last zero byte, this matches UTF-16 of either byte order.
  const wide = (text: string): string => Buffer.from(text, 'utf16le').toString('latin1').replace(/\0$/, '');
  return new Map([...masks, ...secrets.map((each): [string, string] => [wide(each), wide('*'.repeat(each.length))])]);
}

/** Turns links to the upstream into links to the route. */
export function linksFor({ upstream, address }: Route): Replacements {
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

/** Replaces in texts and in streams, however they are cut. */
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

  text(text: string): string {
    return text.replace(this.#pattern, (found) => this.#replacements.get(found) ?? '');
  }

  stream(): Transform {
    let held = '';
    return new Transform({
      transform: (chunk: Buffer, _encoding, next) => {
        const text = held + chunk.toString('latin1');
        // How much waits does not depend on whether it resembles the secret, or the delay would spell it out.
        let cut = Math.max(text.length - this.#longest + 1, text.lastIndexOf('\n') + 1);
        for (const { index, 0: found } of text.matchAll(this.#pattern)) {
          if (index < cut && index + found.length > cut) {
            cut = index + found.length;
            break;
          }
        }
        held = text.slice(cut);
        next(null, Buffer.from(this.text(text.slice(0, cut)), 'latin1'));
      },
      flush: (next) => next(null, Buffer.from(this.text(held), 'latin1')),
    });
  }
}
