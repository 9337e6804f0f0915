import { execFile } from 'node:child_process';
import { existsSync, globSync, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Failure } from '../../../protocol/failure.ts';
import { findProgram } from '../../base/child-process.ts';
import { removeTree } from '../../base/trees.ts';
import { DEFAULT_PATHS } from '../layout.ts';
import type { Enclosure, Quota } from '../local/backend.ts';
import { getSystemPath, readCachedOutput } from '../local/programs.ts';
import { GUEST_HOME, GUEST_SCRIPTS, GUEST_WORK } from '../sandbox.ts';
import { findFenceRelayLimit } from '../tcp-network.ts';
import { MAX_SANDBOX_SIZE } from '../vm/size.ts';
import { explainBubblewrapError } from './bubblewrap-errors.ts';
import { buildSeccompFilter } from './seccomp.ts';
import { buildFenceView } from './view.ts';
import { buildFenceVariables, type FenceHost, isWithin, type VisibilityLayer } from './visibility.ts';

const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];
/** These hold the settings and state of local software, such as npm's tokens. */
const PRIVATE_FOLDERS = ['/usr/etc', '/usr/local/etc', '/usr/local/var'];
/** A fence sees only the parts of /etc that programs need. The rest holds passwords, keys and network names. */
const SHARED_ETC_FILES =
  `alternatives ld.so.cache ld.so.conf ld.so.conf.d localtime timezone locale.alias os-release debian_version
  ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates/extracted pki/ca-trust/extracted pki/tls/certs pki/tls/cert.pem
  pki/tls/openssl.cnf crypto-policies protocols services mime.types magic terminfo inputrc fonts papersize libreoffice
  python3 python3.* java-*/security java-*/*.cfg java-*/logging.properties maven/m2.conf maven/logging vim/vimrc`.split(
    /\s+/,
  );
const GENERATED_ETC_FILES = {
  passwd: `agent:x:1000:1000:Guesthouse agent:${GUEST_HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n`,
  group: 'agent:x:1000:\nnogroup:x:65534:\n',
  hosts: '127.0.0.1 localhost guesthouse\n::1 localhost\n',
  'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files dns\n',
  // The relay answers at this address (vm-images/guest/relay/addresses.py).
  'resolv.conf': 'nameserver 198.19.255.53\n',
};
const ROOT_WARNING =
  'Guesthouse runs as root, so commands can read the files of root in /usr and in toolchain folders. Use an ordinary account.';
const DEFAULT_QUOTA: Quota = { memoryMb: MAX_SANDBOX_SIZE.memoryMb, processes: 4096 };
const WARDEN_MOUNT = '/run/warden';
const SETTINGS_MOUNT = '/run/settings';

/** Unlike --unshare-all, each of these flags fails if its namespace is unavailable. */
const NAMESPACE_ARGUMENTS = [
  ...['--unshare-user', '--unshare-net', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup'],
  ...['--uid', '1000', '--gid', '1000', '--hostname', 'guesthouse', '--cap-drop', 'ALL'],
  // As process 1, the warden cannot be killed or stopped from inside, and every other process ends when it does.
  ...['--new-session', '--die-with-parent', '--as-pid-1'],
];
const KERNEL_MOUNT_ARGUMENTS = [
  ...['--proc', '/proc', '--dev', '/dev'],
  // The host's root can write to these files even without capabilities, and they can make the kernel run a program.
  ...['--ro-bind', '/proc/sys', '/proc/sys', '--ro-bind-try', '/proc/sysrq-trigger', '/proc/sysrq-trigger'],
];

interface Mounts {
  layers: readonly VisibilityLayer[];
  /** The system folders that are symbolic links, such as /bin where it points to usr/bin. */
  links: readonly (readonly [target: string, path: string])[];
  /** Paths relative to /etc. */
  etcFiles: readonly string[];
  /** Files that read as empty inside the fence. */
  masked?: readonly string[];
  asRoot?: boolean;
  root: string;
  sources: string;
}

/**
 * The fence's file system starts empty. No mount point may lie in a folder that the agent can write to, because
 * bubblewrap would follow links that the agent left there.
 */
function bubblewrapArguments(mounts: Mounts): string[] {
  const { layers, links, etcFiles, masked = [], asRoot, root, sources } = mounts;
  // Shared memory is backed by a folder on disk too, since files in memory would count against no process's quota.
  const writable = { work: GUEST_WORK, home: GUEST_HOME, scratch: DEFAULT_PATHS.scratch, tmp: '/tmp', shm: '/dev/shm' };
  return [
    ...NAMESPACE_ARGUMENTS,
    ...['--seccomp', '4', '--chdir', '/'],
    ...KERNEL_MOUNT_ARGUMENTS,
    ...Object.entries(writable).flatMap(([name, path]) => ['--bind', join(root, name), path]),
    ...links.flatMap((link) => ['--symlink', ...link]),
    ...layers.flatMap(({ path, shown }) => (shown ? ['--ro-bind', path, path] : ['--tmpfs', path])),
    ...masked.flatMap((path) => ['--ro-bind', join(root, 'run', 'empty'), path]),
    ...etcFiles.flatMap((name) => ['--ro-bind-try', `/etc/${name}`, `/etc/${name}`]),
    ...Object.keys(GENERATED_ETC_FILES).flatMap((name) => ['--ro-bind', join(root, 'run', name), `/etc/${name}`]),
    ...['--ro-bind', join(sources, 'guest'), GUEST_SCRIPTS, '--ro-bind', join(sources, 'warden'), WARDEN_MOUNT],
    ...['--ro-bind', join(root, 'run'), SETTINGS_MOUNT],
    // Cargo takes a mirror only from a file, and looks for one in each folder above the project.
    ...['--dir', '/.cargo', '--symlink', `${SETTINGS_MOUNT}/cargo.toml`, '/.cargo/config.toml'],
    ...layers.flatMap(({ path, shown }) => (shown ? [] : ['--remount-ro', path])),
    // /proc/keys lists the keys of the user's session.
    ...(existsSync('/proc/keys') ? ['--dev-bind', '/dev/null', '/proc/keys'] : []),
    // Root owns the files in /proc, and a change to their modes would apply to the whole computer.
    ...(asRoot ? ['--remount-ro', '/proc'] : []),
    ...['--remount-ro', '/dev', '--remount-ro', '/', '--'],
  ];
}

/** These files reveal what only root should know, such as the kernel's addresses and the use of every page. */
function listRootOnlyProcFiles(): string[] {
  // The folders of processes are left out by name, since looking at one fails when its process has just ended.
  const paths = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? [] : `/proc/${name}`));
  return paths.filter((path) => {
    const stats = lstatSync(path);
    return stats.isFile() && (stats.mode & 0o004) === 0;
  });
}

function unavailableFailure(message: string): Failure {
  return new Failure('isolation_unavailable', message);
}

/** The only way to learn whether the kernel lets this user build a fence is to build one. */
async function assertBubblewrapWorks(program: string): Promise<void> {
  const args = [...NAMESPACE_ARGUMENTS, '--ro-bind', '/', '/', ...KERNEL_MOUNT_ARGUMENTS, '--', '/bin/sh', '-c', ':'];
  await promisify(execFile)(program, args, { env: {}, cwd: '/', timeout: 30_000 }).catch((error) => {
    throw unavailableFailure(explainBubblewrapError(program, String(error.stderr || error.message)));
  });
}

export function createBubblewrapEnclosure(host: FenceHost): Enclosure {
  return {
    name: 'fence',
    label: 'The fence',
    mechanism: 'bubblewrap namespaces and a seccomp filter',
    isProven: process.arch === 'x64',
    hasOwnLoopback: true,
    async inspect() {
      const { arch } = process;
      if (arch !== 'x64' && arch !== 'arm64')
        throw unavailableFailure(`It has no system call filter for ${arch} processors.`);
      const name = process.env.GUESTHOUSE_BWRAP || 'bwrap';
      const program = findProgram(name);
      if (!program)
        throw unavailableFailure(`It needs bubblewrap, which was not found (${name}). Install the package bubblewrap.`);

      const kinds = SYSTEM_FOLDERS.map((path) => ({ path, stats: lstatSync(path, { throwIfNoEntry: false }) }));
      const links = kinds.flatMap(({ path, stats }) =>
        stats?.isSymbolicLink() ? [[readlinkSync(path), path] as const] : [],
      );
      const system = kinds.flatMap(({ path, stats }) => (stats?.isDirectory() ? path : []));
      const { toolchains, layers, findPrograms, checkToolchains } = buildFenceView(host, system, PRIVATE_FOLDERS);
      const [programs, version] = await Promise.all([
        findPrograms(getSystemPath('linux')),
        readCachedOutput(program, '--version'),
        assertBubblewrapWorks(program),
      ]);
      const asRoot = process.getuid?.() === 0;
      return {
        programs,
        version: `${program}, ${version}`,
        limits: [asRoot ? ROOT_WARNING : null, findFenceRelayLimit()].filter((limit) => limit !== null),
        async plan(root, _ports, onNotice) {
          const credentials = await checkToolchains(onNotice);
          // These folders are emptied, so that a toolchain's mount point cannot meet a link that the agent left there.
          for (const name of toolchains.some((path) => isWithin(path, '/tmp')) ? ['shm', 'tmp'] : ['shm']) {
            if (existsSync(join(root, name))) await removeTree(join(root, name));
            await mkdir(join(root, name));
          }

          const masked = [...credentials, ...(asRoot ? listRootOnlyProcFiles() : [])];
          await writeFile(join(root, 'run', 'empty'), '');
          for (const [file, text] of Object.entries(GENERATED_ETC_FILES))
            await writeFile(join(root, 'run', file), text);
          const etcFiles = globSync(SHARED_ETC_FILES, { cwd: '/etc' });
          const args = bubblewrapArguments({ layers, links, etcFiles, masked, asRoot, root, sources: host.sources });
          const base = buildFenceVariables(GUEST_HOME, toolchains, getSystemPath('linux'));
          return {
            paths: DEFAULT_PATHS,
            scripts: GUEST_SCRIPTS,
            warden: WARDEN_MOUNT,
            settingsFolder: SETTINGS_MOUNT,
            baseVariables: { ...base, USER: 'agent', LOGNAME: 'agent', LANG: 'C.UTF-8' },
            wrapper: () => [program, ...args],
            filter: buildSeccompFilter(arch),
            quota: host.quota ?? DEFAULT_QUOTA,
          };
        },
      };
    },
  };
}
