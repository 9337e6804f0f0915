import { Failure } from '../../../protocol/failure.ts';

/** These are Debian's names for the architectures. */
export type Arch = 'amd64' | 'arm64';

export const HOST_ARCH: Arch = process.arch === 'arm64' ? 'arm64' : 'amd64';

export function parseGuestArch(setting: string | undefined): Arch {
  if (!setting) return HOST_ARCH;
  if (setting === 'amd64' || setting === 'arm64') return setting;
  throw new Failure('usage', `GUESTHOUSE_GUEST_ARCH must be amd64 or arm64, and is ${JSON.stringify(setting)}.`);
}

/** This is the host's architecture, unless the other one's image is being built or tested, which needs emulation. */
export const GUEST_ARCH = parseGuestArch(process.env.GUESTHOUSE_GUEST_ARCH);
