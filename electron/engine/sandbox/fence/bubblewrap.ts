import { execFile } from 'node:child_process';
import { existsSync, globSync, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Failure } from '../../../protocol/failure.ts';
import { removeTree } from '../../base/trees.ts';
import { USUAL_PLACES } from '../layout.ts';
import { findProgram } from '../lifeline.ts';
import type { Enclosure, Quota } from '../local/backend.ts';
import { findPrograms, outputOf, systemPath } from '../local/programs.ts';
import { HOME, SCRIPTS, WORK } from '../sandbox.ts';
import { LARGEST_SIZE } from '../size.ts';
import { credentialsIn, credentialsNotice } from './credentials.ts';
import { seccompFilter } from './seccomp.ts';
import { explainRefusal } from './trouble.ts';
import {
  fencedVariables,
  type Host,
  isShownBy,
  isWithin,
  type Layer,
  layersOf,
  missingNotice,
  programFolders,
  realPathOf,
  toolchainsOf,
} from './view.ts';

const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];
/** These hold the settings and state of local software, such as npm's tokens. */
const PRIVATE = ['/usr/etc', '/usr/local/etc', '/usr/local/var'];
/** A fence sees only the parts of /etc that programs need. The rest holds passwords, keys and network names. */
const SETTINGS =
  `alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone locale.alias os-release debian_version
  ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted pki/ca-trust/extracted pki/tls/certs pki/tls/cert.pem
  pki/tls/openssl.cnf crypto-policies protocols services mime.types magic terminfo inputrc fonts papersize libreoffice
  python3 python3.* java-*/security java-*/*.cfg java-*/logging.properties maven/m2.conf maven/logging vim/vimrc`.split(
    /\s+/,
  );
const OWN_SETTINGS = {
  passwd: `agent:x:1000:1000:Guesthouse agent:${HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n`,
  group: 'agent:x:1000:\nnogroup:x:65534:\n',
  hosts: '127.0.0.1 localhost guesthouse\n::1 localhost\n',
  'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files\n',
};
const AS_ROOT =
  'Guesthouse runs as root, so commands can read the files of root in /usr and in toolchain folders. Use an ordinary account.';
const QUOTA: Quota = { memoryMb: LARGEST_SIZE.memoryMb, processes: 4096 };
const WARDEN = '/run/warden';
const RUN = '/run/settings';

/** Unlike --unshare-all, each of these flags fails if its namespace is unavailable. */
const CONFINEMENT = [
  ...['--unshare-user', '--unshare-net', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup'],
  ...['--uid', '1000', '--gid', '1000', '--hostname', 'guesthouse', '--cap-drop', 'ALL'],
  // As process 1, the warden cannot be killed or stopped from inside, and every other process ends when it does.
  ...['--new-session', '--die-with-parent', '--as-pid-1'],
];
const KERNEL = [
  ...['--proc', '/proc', '--dev', '/dev'],
  // The host's root can write to these files even without capabilities, and they can make the kernel run a program.
  ...['--ro-bind', '/proc/sys', '/proc/sys', '--ro-bind-try', '/proc/sysrq-trigger', '/proc/sysrq-trigger'],
];

interface Mounts {
  layers: readonly Layer[];
  /** The system folders that are symbolic links, such as /bin where it points to usr/bin. */
  links: readonly (readonly [target: string, path: string])[];
  /** Paths relative to /etc. */
  settings: readonly string[];
  /** Files that read as empty inside the fence. */
  masked?: readonly string[];
  asRoot?: boolean;
  room: string;
  sources: string;
}

/**
 * The fence's file system starts empty. No mount point may lie in a folder that the agent can write to, because
 * bubblewrap would follow links that the agent left there.
 */
function bubblewrapArguments(mounts: Mounts): string[] {
  const { layers, links, settings, masked = [], asRoot, room, sources } = mounts;
  // Shared memory is backed by a folder on disk too, since files in memory would count against no process's quota.
  const writable = { work: WORK, home: HOME, scratch: USUAL_PLACES.scratch, tmp: '/tmp', shm: '/dev/shm' };
  return [
    ...CONFINEMENT,
    ...['--seccomp', '4', '--chdir', '/'],
    ...KERNEL,
    ...Object.entries(writable).flatMap(([name, path]) => ['--bind', join(room, name), path]),
    ...links.flatMap((link) => ['--symlink', ...link]),
    ...layers.flatMap(({ path, shown }) => (shown ? ['--ro-bind', path, path] : ['--tmpfs', path])),
    ...masked.flatMap((path) => ['--ro-bind', join(room, 'run', 'empty'), path]),
    ...settings.flatMap((name) => ['--ro-bind-try', `/etc/${name}`, `/etc/${name}`]),
    ...Object.keys(OWN_SETTINGS).flatMap((name) => ['--ro-bind', join(room, 'run', name), `/etc/${name}`]),
    ...['--ro-bind', join(sources, 'guest'), SCRIPTS, '--ro-bind', join(sources, 'warden'), WARDEN],
    ...['--ro-bind', join(room, 'run'), RUN],
    ...layers.flatMap(({ path, shown }) => (shown ? [] : ['--remount-ro', path])),
    // /proc/keys lists the keys of the user's session.
    ...(existsSync('/proc/keys') ? ['--dev-bind', '/dev/null', '/proc/keys'] : []),
    // Root owns the files in /proc, and a change to their modes would apply to the whole computer.
    ...(asRoot ? ['--remount-ro', '/proc'] : []),
    ...['--remount-ro', '/dev', '--remount-ro', '/', '--'],
  ];
}

/** These files reveal what only root should know, such as the kernel's addresses and the use of every page. */
function rootsKernelFiles(): string[] {
  const files = readdirSync('/proc', { withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ name }) => `/proc/${name}`).filter((path) => (lstatSync(path).mode & 0o004) === 0);
}

function unavailable(message: string): Failure {
  return new Failure('isolation_unavailable', message);
}

/** The only way to learn whether the kernel lets this user build a fence is to build one. */
async function tryOut(program: string): Promise<void> {
  const args = [...CONFINEMENT, '--ro-bind', '/', '/', ...KERNEL, '--', '/bin/sh', '-c', ':'];
  await promisify(execFile)(program, args, { env: {}, cwd: '/', timeout: 30_000 }).catch((error) => {
    throw unavailable(explainRefusal(program, String(error.stderr || error.message)));
  });
}

export function bubblewrapEnclosure(host: Host): Enclosure {
  return {
    name: 'fence',
    label: 'The fence',
    mechanism: 'bubblewrap namespaces and a seccomp filter',
    isProven: process.arch === 'x64',
    hasOwnLoopback: true,
    async inspect() {
      const { arch } = process;
      if (arch !== 'x64' && arch !== 'arm64') throw unavailable(`It has no system call filter for ${arch} processors.`);
      const name = process.env.GUESTHOUSE_BWRAP || 'bwrap';
      const program = findProgram(name);
      if (!program)
        throw unavailable(`It needs bubblewrap, which was not found (${name}). Install the package bubblewrap.`);

      const { present, missing } = toolchainsOf(host);
      const kinds = SYSTEM.map((path) => ({ path, stats: lstatSync(path, { throwIfNoEntry: false }) }));
      const links = kinds.flatMap(({ path, stats }) =>
        stats?.isSymbolicLink() ? [[readlinkSync(path), path] as const] : [],
      );
      const system = kinds.flatMap(({ path, stats }) => (stats?.isDirectory() ? path : []));
      const hidden = [...PRIVATE, ...host.hidden()].flatMap((path) => realPathOf(path) ?? []);
      const layers = layersOf(system, present, hidden);
      const [programs, version] = await Promise.all([
        findPrograms([...systemPath('linux'), ...programFolders(present)], (path) => isShownBy(layers, path)),
        outputOf(program, '--version'),
        tryOut(program),
      ]);
      const asRoot = process.getuid?.() === 0;
      return {
        programs,
        version: `${program}, ${version}`,
        limits: asRoot ? [AS_ROOT] : [],
        async plan(room, _proxyPort, onNotice) {
          for (const path of missing) onNotice(missingNotice(path));
          // These folders are emptied, so that a toolchain's mount point cannot meet a link that the agent left there.
          for (const name of present.some((path) => isWithin(path, '/tmp')) ? ['shm', 'tmp'] : ['shm']) {
            if (existsSync(join(room, name))) await removeTree(join(room, name));
            await mkdir(join(room, name));
          }
          const credentials = (await credentialsIn(present)).filter((path) => isShownBy(layers, path));
          if (credentials.length > 0) onNotice(credentialsNotice(credentials));
          const masked = [...credentials, ...(asRoot ? rootsKernelFiles() : [])];
          await writeFile(join(room, 'run', 'empty'), '');
          for (const [file, text] of Object.entries(OWN_SETTINGS)) await writeFile(join(room, 'run', file), text);
          const settings = globSync(SETTINGS, { cwd: '/etc' });
          const args = bubblewrapArguments({ layers, links, settings, masked, asRoot, room, sources: host.sources });
          const base = fencedVariables(HOME, present, systemPath('linux'));
          return {
            places: USUAL_PLACES,
            scripts: SCRIPTS,
            warden: WARDEN,
            run: RUN,
            base: { ...base, USER: 'agent', LOGNAME: 'agent', LANG: 'C.UTF-8' },
            wrapper: () => [program, ...args],
            filter: seccompFilter(arch),
            quota: host.quota ?? QUOTA,
          };
        },
      };
    },
  };
}
