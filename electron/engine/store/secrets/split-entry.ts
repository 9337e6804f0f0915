/** Windows's Credential Manager holds 2,560 bytes of UTF-16 in an entry, which is less than many sign-in tokens. */
const PART_LENGTH = 1280;

export interface KeychainEntry {
  getPassword(): Promise<string | null | undefined>;
  setPassword(value: string): Promise<void>;
  deleteCredential(): Promise<unknown>;
}

/**
 * Returns an entry that spreads a long value over the accounts `ACCOUNT`, `ACCOUNT#1` and so on. A short value is stored
 * as it would be without this. Each account is written only once, so no part of an earlier value can follow a new one.
 */
export function openSplitEntry(account: string, open: (account: string) => KeychainEntry): KeychainEntry {
  const openPart = (index: number): KeychainEntry => open(index === 0 ? account : `${account}#${index}`);

  async function readParts(): Promise<string[]> {
    const parts: string[] = [];
    for (;;) {
      const part = await openPart(parts.length).getPassword();
      if (!part) return parts;
      parts.push(part);
    }
  }

  return {
    getPassword: async () => (await readParts()).join('') || null,
    async setPassword(value) {
      for (let index = 0, rest = value; rest !== ''; index++) {
        // A cut must not fall inside a surrogate pair.
        const length = rest.slice(0, PART_LENGTH).isWellFormed() ? PART_LENGTH : PART_LENGTH - 1;
        await openPart(index).setPassword(rest.slice(0, length));
        rest = rest.slice(length);
      }
    },
    /** The last part goes first, so that a deletion which is cut off can be finished later. */
    async deleteCredential() {
      for (let index = (await readParts()).length - 1; index >= 0; index--) await openPart(index).deleteCredential();
    },
  };
}
