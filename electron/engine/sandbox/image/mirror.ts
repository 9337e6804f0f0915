import { Failure } from '../../../protocol/failure.ts';
import { tryRunProgram } from '../../base/child-process.ts';

export const SUITE = 'trixie';
const SNAPSHOTS = 'http://snapshot.debian.org/archive';
/** Another distribution's apt trusts Debian's keys only when told to. The image has the keyring at the same path. */
export const DEBIAN_KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

export interface Mirror {
  /** The address of Debian's main archive, with no slash at its end. */
  main: string;
  /** Lines of sources.list, for that archive and for the security updates. */
  sources: string[];
}

function createMirror(main: string, security: string, options: string): Mirror {
  const sources = [`${main} ${SUITE}`, `${security} ${SUITE}-security`];
  return { main, sources: sources.map((source) => `deb ${options && `[${options}] `}${source} main`) };
}

/** The address is written into the image, where the agent could read a login, and where no host file exists. */
function isHttpWithoutLogin(address: string): boolean {
  return /^https?:\/\/[^@]+$/.test(address);
}

/** Prefers the setting, then the host's own Debian source. `targets` has "label|address" lines from apt. */
export function chooseMirror(targets: string, setting: string | undefined): Mirror | null {
  if (setting) {
    if (!/^[a-z][a-z+]*:\/[^\s#]+$/.test(setting))
      throw new Failure('usage', 'GUESTHOUSE_DEBIAN_MIRROR must be an address, such as http://mirror.example/debian.');
    if (setting.includes('@'))
      throw new Failure(
        'usage',
        'GUESTHOUSE_DEBIAN_MIRROR may not hold a login, since the agent could read it in the image.',
      );
    const main = setting.replace(/\/+$/, '');
    return createMirror(main, `${main}-security`, `signed-by=${DEBIAN_KEYRING}`);
  }
  const addressOf = (label: string): string | undefined =>
    targets
      .split('\n')
      .find((line) => line.startsWith(`${label}|`))
      ?.slice(label.length + 1)
      .replace(/\/$/, '');
  const main = addressOf('Debian');
  if (!main || !isHttpWithoutLogin(main)) return null;
  const security = addressOf('Debian-Security');
  return createMirror(main, security && isHttpWithoutLogin(security) ? security : `${main}-security`, '');
}

/** Returns the archive as it was at the start of that day. The sandbox keeps using it after its indexes expire. */
export function getSnapshotMirror(day: Date): Mirror {
  const time = `${day.toISOString().slice(0, 10).replaceAll('-', '')}T000000Z`;
  return createMirror(`${SNAPSHOTS}/debian/${time}`, `${SNAPSHOTS}/debian-security/${time}`, 'check-valid-until=no');
}

export async function findMirror(): Promise<Mirror | null> {
  const setting = process.env.GUESTHOUSE_DEBIAN_MIRROR;
  if (setting) return chooseMirror('', setting);
  const targets = await tryRunProgram('apt-get', ['indextargets', '--format', '$(LABEL)|$(REPO_URI)']);
  return chooseMirror(targets ?? '', undefined);
}
