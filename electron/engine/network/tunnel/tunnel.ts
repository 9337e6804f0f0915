import { METHODS } from 'node:http';
import { type Duplex, PassThrough, Readable, Transform } from 'node:stream';
import { settlesWithin } from '../../base/abort.ts';
import { canonicalHost } from '../../gate/verdict/hosts.ts';
import { quote } from '../../gate/verdict/wording.ts';
import { Blocked, isLoopback, literalOf, type Target } from '../guard.ts';
import { Answer } from './answer.ts';
import { LONGEST_HEAD, passHttp } from './http.ts';
import { Reader } from './reader.ts';
import { type Greeting, passTls, takeHandshake } from './tls.ts';

/** On these ports one address often serves many sites, so a connection must name the site that it wants. */
const WEB_PORTS = [80, 443, 8080, 8443];
/**
 * How many bytes of another protocol are searched for a ClientHello. Mail and databases switch to TLS within a few
 * lines.
 */
const SWITCH_WITHIN = 16_384;
const ANSWER_DEADLINE_MS = 10_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches the bytes of a record's and a message's headers
const CLIENT_HELLO = /\x16\x03[\0-\x04]..\x01\0..\x03[\0-\x04]/s;
/** This is a fatal TLS alert with the code access_denied. */
const TLS_REFUSAL = Buffer.from([21, 3, 3, 0, 2, 2, 49]);

export interface TunnelTerms {
  target: Target;
  /** Browsers do not talk to package sources, so a ClientHello that may hide another name is refused there. */
  isPackageSource: boolean;
  onRefused(error: Blocked): void;
}

type Protocol = 'tls' | 'http' | 'other';

/**
 * Waits for more bytes only while they could still begin TLS or HTTP, since a client of another protocol may await a
 * reply.
 */
async function protocolOf(reader: Reader, isWeb: boolean): Promise<Protocol> {
  const [type = 0] = reader.held;
  if (type >= 20 && type <= 24) {
    if (isWeb) return 'tls';
    // The length field at the start of a database's message can look like the start of a TLS record.
    if (type === 22 && (await reader.has(2)) && reader.held[1] === 3 && (await reader.has(6)) && reader.held[5] === 1)
      return reader.held.readUInt16BE(3) > 0 ? 'tls' : 'other';
  }
  for (;;) {
    const text = reader.held.toString('latin1', 0, LONGEST_HEAD).replace(/^[\r\n]+/, '');
    const [line = '', rest] = text.split('\n', 2);
    if (rest !== undefined) return /\sHTTP\/[01]\.\d\s*$/i.test(line) ? 'http' : 'other';
    const mayBeRequest = METHODS.some((method) => text.startsWith(`${method} `) || method.startsWith(text));
    if (!mayBeRequest || (text === '' && !isWeb)) return 'other';
    if (reader.held.length >= LONGEST_HEAD) return 'http';
    if (!(await reader.has(reader.held.length + 1))) return 'other';
  }
}

/**
 * Checks that a client asks only for the allowed host inside a tunnel, and not for another site at the same address.
 */
class Inspection {
  readonly answer = new Answer();
  protocol: Protocol | null = null;
  readonly #terms: TunnelTerms;
  readonly #isWeb: boolean;
  #hasGreeted = false;
  #passed = 0;

  constructor(terms: TunnelTerms) {
    this.#terms = terms;
    this.#isWeb = WEB_PORTS.includes(terms.target.port);
  }

  async *fromClient(reader: Reader): AsyncGenerator<Buffer> {
    if (!(await reader.has(1))) return;
    this.protocol = await protocolOf(reader, this.#isWeb);
    if (this.protocol === 'tls') yield* passTls(reader, this.answer, (greeting) => this.#checkGreeting(greeting));
    else if (this.protocol === 'http') yield* passHttp(reader, this.answer, (host) => this.#checkAuthority(host));
    else yield* this.#passOther(reader);
  }

  /**
   * If the server answers a ClientHello or a request that was never detected, it parsed the client differently, so the
   * tunnel is cut.
   */
  fromServer(chunk: Buffer): void {
    const isFirst = this.answer.opening === '';
    const answersGreeting = this.answer.hear(chunk);
    if (this.protocol !== 'other' || this.#hasGreeted) return;
    if (answersGreeting) throw new Blocked('Its TLS greeting could not be read.');
    if (isFirst && /^HTTP\/1\.[01] /.test(this.answer.opening))
      throw new Blocked('Its HTTP request could not be read.');
  }

  async *#passOther(reader: Reader): AsyncGenerator<Buffer> {
    if (this.#isWeb) yield* this.#passFirstLine(reader);
    while (this.#passed < SWITCH_WITHIN && !this.answer.opening.startsWith('SSH-') && (await reader.has(1))) {
      const at = reader.held.toString('latin1', 0, SWITCH_WITHIN).search(CLIENT_HELLO);
      const plain = reader.take(at < 0 ? undefined : at);
      this.#passed += plain.length;
      yield plain;
      if (at < 0) continue;
      const { records, greetings } = await takeHandshake(reader);
      // A database client cannot use a proxy, so it connects to a forwarder on the sandbox's loopback and names
      // localhost.
      for (const { names } of greetings) this.#checkNames(names.filter((name) => name !== 'localhost'));
      this.#hasGreeted = true;
      yield records;
    }
    yield* reader.pass();
  }

  /**
   * Relays one line, which cannot name a site. The rest waits for the server's first bytes, which show whether it is a
   * web server.
   */
  async *#passFirstLine(reader: Reader): AsyncGenerator<Buffer> {
    if (reader.held.toString('latin1', 0, 14) === 'PRI * HTTP/2.0')
      throw new Blocked('HTTP/2 without TLS is not passed to a web port, since its host cannot be checked.');
    while (this.answer.opening === '' && (await reader.has(1))) {
      const end = reader.held.indexOf(10);
      yield reader.take(end < 0 ? undefined : end + 1);
      if (end < 0 || !(await reader.has(1))) continue;
      if (!(await settlesWithin(this.answer.begun, ANSWER_DEADLINE_MS)))
        throw new Blocked('It sent neither TLS nor HTTP to a web port.');
    }
  }

  #checkGreeting({ names, mayHideName }: Greeting): void {
    const { target, isPackageSource } = this.#terms;
    this.#checkNames(names);
    if (names.length === 0 && this.#isWeb && literalOf(target.host) === null)
      throw new Blocked(`Its TLS greeting names no site. It must name ${target.host}.`);
    if (mayHideName && isPackageSource)
      throw new Blocked('Its TLS greeting may hide the name of another site, which no package manager needs.');
  }

  #checkNames(names: readonly string[]): void {
    const other = names.find((name) => !this.#isAllowed(name));
    if (other !== undefined)
      throw new Blocked(`Its TLS greeting names ${quote(other)}, and only ${this.#terms.target.host} is allowed.`);
  }

  #checkAuthority(authority: string): void {
    if (!this.#isAllowed(authority.replace(/:\d*$/, '')))
      throw new Blocked(`Its HTTP request names ${quote(authority)}, and only ${this.#terms.target.host} is allowed.`);
  }

  #isAllowed(name: string): boolean {
    const { host } = this.#terms.target;
    // Only ASCII names can match, since a server does not fold other letters to ASCII as a URL parser does.
    const canonical = /^[!-~]+$/.test(name) ? canonicalHost(name) : null;
    return canonical === host || (canonical === 'localhost' && isLoopback(host));
  }
}

/** Pipes a guest's connection to the server and back, until either side ends or the guest asks for another site. */
export function joinTunnel(guest: Duplex, head: Buffer, server: Duplex, terms: TunnelTerms): void {
  const inspection = new Inspection(terms);
  // Iterating over the guest's own stream would destroy it at its end, while the server may still be responding.
  const input = new PassThrough().on('error', () => {});
  const fail = (error: Error): void => {
    if (error instanceof Blocked && !server.destroyed) {
      terms.onRefused(error);
      const body = `Guesthouse: ${error.message}\n`;
      const page = `HTTP/1.1 403 Forbidden\r\nContent-Length: ${Buffer.byteLength(body)}\r\nConnection: close\r\n\r\n${body}`;
      // The refusal is sent only if the server has sent nothing, or it would land in the middle of the server's data.
      if (inspection.answer.opening === '' && inspection.protocol !== 'other' && guest.writable)
        guest.write(inspection.protocol === 'tls' ? TLS_REFUSAL : page);
    }
    server.destroy();
  };
  const output = new Transform({
    transform: (chunk: Buffer, _encoding, next) => {
      try {
        inspection.fromServer(chunk);
      } catch (error) {
        fail(error as Error);
        return next();
      }
      next(null, chunk);
    },
  });
  output.on('error', fail);
  input.write(head);
  guest.pipe(input);
  const checked = Readable.from(inspection.fromClient(new Reader(input)), { objectMode: false }).on('error', fail);
  checked.pipe(server).pipe(output).pipe(guest);
  guest.once('close', () => server.destroy());
  server.once('close', () => {
    checked.unpipe(server);
    guest.unpipe(input).resume();
    input.destroy();
    output.end();
  });
}
