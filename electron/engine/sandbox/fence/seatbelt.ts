import { release } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { findProgram } from '../../base/child-process.ts';
import { getPathsUnderRoot } from '../layout.ts';
import type { Enclosure } from '../local/backend.ts';
import { getSystemPath, readCachedOutput } from '../local/programs.ts';
import { WRITABLE_FOLDERS } from '../local/sandbox-root.ts';
import { PROXY_ONLY_LIMIT } from '../tcp-network.ts';
import { buildFenceView } from './view.ts';
import { buildFenceVariables, type FenceHost, tryRealPath, type VisibilityLayer } from './visibility.ts';

const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

/** /System is not listed as a whole, because /System/Volumes/Data is the user's own disk. */
const SYSTEM_FOLDERS =
  `/usr /bin /sbin /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple
  /Library/Developer/CommandLineTools /Library/Frameworks /Applications/Xcode.app /opt/homebrew /private/var/db/dyld
  /private/var/db/timezone /private/var/select /private/etc/ssl`.split(/\s+/);
/** Homebrew keeps settings and databases beside its programs. */
const PRIVATE_FOLDERS = ['/usr/local/etc', '/usr/local/var', '/opt/homebrew/etc', '/opt/homebrew/var'];
/** Node and other programs that use Homebrew's OpenSSL abort if they are refused its settings. */
const OPENSSL_SETTINGS = ['/opt/homebrew', '/usr/local'].flatMap((prefix) =>
  ['openssl@3', 'openssl@1.1'].map((formula) => `${prefix}/etc/${formula}/openssl.cnf`),
);

// The profile allows no service that holds secrets or acts for its caller, such as the keychain, the pasteboard, Launch
// Services or DNS. That includes trustd, which verifies certificates: it fetches the addresses that a certificate names,
// and so would be a way around the proxy.
const BASE_PROFILE = `(version 1)
(deny default)
(allow process-fork process-exec)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(allow process-info-listpids)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.version" "kern.hostname" "kern.argmax" "kern.ngroups" "kern.maxfilesperproc" "kern.usrstack64" "vm.loadavg"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow ipc-posix-sem)
(allow pseudo-tty)
(allow file-read* file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom" "/private/etc/localtime" "/private/etc/hosts"))
(allow file-read-metadata (literal "/etc" "/tmp" "/var" "/dev" "/dev/stdin" "/dev/stdout" "/dev/stderr"))`;

export interface SeatbeltOptions {
  layers: readonly VisibilityLayer[];
  root: string;
  sources: string;
  socket: string;
  ports: readonly number[];
}

function listAncestors(path: string): string[] {
  return path === '/' ? [] : [dirname(path), ...listAncestors(dirname(path))];
}

/**
 * Builds the arguments of sandbox-exec. A later rule overrides an earlier one. Paths are passed as parameters, so that
 * none can inject text into the profile.
 */
export function seatbeltArguments({ layers, root, sources, socket, ports }: SeatbeltOptions): string[] {
  const values: string[] = [];
  const param = (path: string): string => `(param "P${values.push(path) - 1}")`;
  const writable = WRITABLE_FOLDERS.map((name) => join(root, name));
  const readable = [join(sources, 'guest'), join(sources, 'warden'), join(root, 'run'), ...writable];
  const shown = [...layers.flatMap(({ path, shown }) => (shown ? path : [])), ...readable, ...OPENSSL_SETTINGS];
  const rules = [
    ...layers.map(
      ({ path, shown }) => `(${shown ? 'allow' : 'deny'} file-read* file-map-executable (subpath ${param(path)}))`,
    ),
    ...readable.map((path) => `(allow file-read* file-map-executable (subpath ${param(path)}))`),
    ...OPENSSL_SETTINGS.map((path) => `(allow file-read* (literal ${param(path)}))`),
    // Resolving a path reads the metadata of each folder on the way.
    ...[...new Set(shown.flatMap(listAncestors))].map((path) => `(allow file-read-metadata (literal ${param(path)}))`),
    ...writable.flatMap((path) => [
      `(allow file-write* (subpath ${param(path)}))`,
      // If the agent could replace the folder with a link, the host would follow that link.
      `(deny file-write-unlink (literal ${param(path)}))`,
    ]),
    ...ports.flatMap((port) => [
      `(allow network-bind network-inbound (local ip "localhost:${port}"))`,
      `(allow network-outbound (remote ip "localhost:${port}"))`,
    ]),
    `(allow network-inbound (local unix-socket (literal ${param(socket)})))`,
  ];
  return [
    '-p',
    [BASE_PROFILE, ...rules].join('\n'),
    ...values.flatMap((value, index) => ['-D', `P${index}=${value}`]),
    '--',
  ];
}

/**
 * Returns the variables that make Go and pip check certificates against the fence's own file, and not through trustd.
 * pip has used trustd since 24.2. An older pip refuses to run at all with the variable that switches that off.
 */
export function buildCertificateVariables(pipVersion: string | null): Record<string, string> {
  const usesTrustd = pipVersion !== null && pipVersion.localeCompare('24.2', 'en', { numeric: true }) >= 0;
  return { GODEBUG: 'x509sslcertoverrideplatform=1', ...(usesTrustd && { PIP_USE_DEPRECATED: 'legacy-certs' }) };
}

export function createSeatbeltEnclosure(host: FenceHost, program: string = SANDBOX_EXEC): Enclosure {
  return {
    name: 'fence',
    label: 'The fence',
    mechanism: 'a Seatbelt profile',
    isProven: false,
    hasOwnLoopback: false,
    async inspect() {
      if (!findProgram(program))
        throw new Failure(
          'isolation_unavailable',
          `It needs ${program}, which this macOS lacks. Use the virtual machine.`,
        );

      const { toolchains, layers, findPrograms, checkToolchains } = buildFenceView(
        host,
        SYSTEM_FOLDERS,
        PRIVATE_FOLDERS,
      );
      const path = getSystemPath('darwin');
      const programs = await findPrograms(path);
      const pipVersion = await readCachedOutput(programs.found.python3, '-Ic', 'import pip; print(pip.__version__)');
      return {
        programs,
        version: `Darwin ${release()}`,
        limits: [
          "The loopback is this computer's own, so commands cannot use it: servers, previews and credential routes do not work.",
          'Stop misses a program that has made itself a daemon. It stays fenced.',
          'Programs that have macOS verify certificates cannot use HTTPS. Among them are those built with Go before 1.27.',
          PROXY_ONLY_LIMIT,
        ],
        async plan(root, ports, onNotice) {
          const credentials = await checkToolchains(onNotice);

          const masked = [...layers, ...credentials.map((each) => ({ path: each, shown: false }))];
          const places = getPathsUnderRoot(root);
          const sources = tryRealPath(host.sources) ?? host.sources;
          return {
            paths: places,
            scripts: join(sources, 'guest'),
            warden: join(sources, 'warden'),
            settingsFolder: join(root, 'run'),
            baseVariables: {
              ...buildFenceVariables(places.home, toolchains, path),
              ...buildCertificateVariables(pipVersion),
              TMPDIR: join(root, 'tmp'),
              LANG: 'en_US.UTF-8',
            },
            wrapper(given) {
              const socket = join(tryRealPath(dirname(given)) ?? dirname(given), basename(given));
              return [program, ...seatbeltArguments({ layers: masked, root, sources, socket, ports })];
            },
          };
        },
      };
    },
  };
}
