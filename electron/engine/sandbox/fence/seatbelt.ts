import { release } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { placesIn } from '../layout.ts';
import { findProgram } from '../lifeline.ts';
import type { Enclosure } from '../local/backend.ts';
import { findPrograms, systemPath } from '../local/programs.ts';
import { WRITABLE } from '../local/room.ts';
import { credentialsIn, credentialsNotice } from './credentials.ts';
import {
  fencedVariables,
  type Host,
  isShownBy,
  type Layer,
  layersOf,
  missingNotice,
  programFolders,
  realPathOf,
  toolchainsOf,
} from './view.ts';

const PROGRAM = '/usr/bin/sandbox-exec';

/** /System is not listed as a whole, because /System/Volumes/Data is the user's own disk. */
const SYSTEM = `/usr /bin /sbin /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple
  /Library/Developer/CommandLineTools /Library/Frameworks /Applications/Xcode.app /opt/homebrew /private/var/db/dyld
  /private/var/db/timezone /private/var/select /private/etc/ssl`.split(/\s+/);
/** Homebrew keeps settings and databases beside its programs. */
const PRIVATE = ['/usr/local/etc', '/usr/local/var', '/opt/homebrew/etc', '/opt/homebrew/var'];

// The profile allows no service that holds secrets or acts for its caller, such as the keychain, the pasteboard, Launch
// Services or DNS.
const FIXED = `(version 1)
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

export interface Fenced {
  layers: readonly Layer[];
  room: string;
  sources: string;
  socket: string;
  proxyPort: number;
}

function parentsOf(path: string): string[] {
  return path === '/' ? [] : [dirname(path), ...parentsOf(dirname(path))];
}

/**
 * Builds the arguments of sandbox-exec. A later rule overrides an earlier one. Paths are passed as parameters, so that
 * none can inject text into the profile.
 */
export function seatbeltArguments({ layers, room, sources, socket, proxyPort }: Fenced): string[] {
  const values: string[] = [];
  const param = (path: string): string => `(param "P${values.push(path) - 1}")`;
  const writable = WRITABLE.map((name) => join(room, name));
  const readable = [join(sources, 'guest'), join(sources, 'warden'), join(room, 'run'), ...writable];
  const shown = [...layers.flatMap(({ path, shown }) => (shown ? path : [])), ...readable];
  const proxy = `"localhost:${proxyPort}"`;
  const rules = [
    ...layers.map(
      ({ path, shown }) => `(${shown ? 'allow' : 'deny'} file-read* file-map-executable (subpath ${param(path)}))`,
    ),
    ...readable.map((path) => `(allow file-read* file-map-executable (subpath ${param(path)}))`),
    // Resolving a path reads the metadata of each folder on the way.
    ...[...new Set(shown.flatMap(parentsOf))].map((path) => `(allow file-read-metadata (literal ${param(path)}))`),
    ...writable.flatMap((path) => [
      `(allow file-write* (subpath ${param(path)}))`,
      // If the agent could replace the folder with a link, the host would follow that link.
      `(deny file-write-unlink (literal ${param(path)}))`,
    ]),
    `(allow network-bind network-inbound (local ip ${proxy}))`,
    `(allow network-outbound (remote ip ${proxy}))`,
    `(allow network-inbound (local unix-socket (literal ${param(socket)})))`,
  ];
  return ['-p', [FIXED, ...rules].join('\n'), ...values.flatMap((value, index) => ['-D', `P${index}=${value}`]), '--'];
}

export function seatbeltEnclosure(host: Host, program: string = PROGRAM): Enclosure {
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
      const { present, missing } = toolchainsOf(host);
      const hidden = [...PRIVATE, ...host.hidden()].flatMap((path) => realPathOf(path) ?? []);
      const layers = layersOf(SYSTEM, present, hidden);
      const path = systemPath('darwin');
      return {
        programs: await findPrograms([...path, ...programFolders(present)], (real) => isShownBy(layers, real)),
        version: `Darwin ${release()}`,
        limits: [
          "The loopback is this computer's own, so commands cannot use it: servers, previews and credential routes do not work.",
          'Stop misses a program that has made itself a daemon. It stays fenced.',
        ],
        async plan(room, proxyPort, onNotice) {
          for (const each of missing) onNotice(missingNotice(each));
          const credentials = (await credentialsIn(present)).filter((each) => isShownBy(layers, each));
          if (credentials.length > 0) onNotice(credentialsNotice(credentials));
          const masked = [...layers, ...credentials.map((each) => ({ path: each, shown: false }))];
          const places = placesIn(room);
          const sources = realPathOf(host.sources) ?? host.sources;
          return {
            places,
            scripts: join(sources, 'guest'),
            warden: join(sources, 'warden'),
            run: join(room, 'run'),
            base: { ...fencedVariables(places.home, present, path), TMPDIR: join(room, 'tmp'), LANG: 'en_US.UTF-8' },
            wrapper(given) {
              const socket = join(realPathOf(dirname(given)) ?? dirname(given), basename(given));
              return [program, ...seatbeltArguments({ layers: masked, room, sources, socket, proxyPort })];
            },
          };
        },
      };
    },
  };
}
