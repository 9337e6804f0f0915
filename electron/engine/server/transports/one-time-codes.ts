import { randomBytes } from 'node:crypto';
import { sha256 } from '../../base/hash.ts';

/** Long enough for a browser that has to start first. */
export const CODE_LIFETIME_MS = 2 * 60_000;

/** Codes for places where other accounts can look, such as a command line. Each works once, and not for long. */
export class OneTimeCodes {
  readonly #now: () => number;
  /** By the hash of the code, so that the time which a look-up takes tells nothing of it. */
  readonly #expiries = new Map<string, number>();

  constructor(now: () => number = Date.now) {
    this.#now = now;
  }

  issue(): string {
    const code = randomBytes(24).toString('base64url');
    this.#expiries.set(sha256(code), this.#now() + CODE_LIFETIME_MS);
    return code;
  }

  redeem(code: string): boolean {
    const expiry = this.#expiries.get(sha256(code)) ?? 0;
    this.#expiries.delete(sha256(code));
    return this.#now() < expiry;
  }
}
