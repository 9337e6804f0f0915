import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

/**
 * Lists the running processes whose working directory is below a test's folder, which are its engine and the engine's
 * descendants.
 */
export function listProcessesBelow(base) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const cwd = /^\d+$/.test(pid) ? readlinkSync(`/proc/${pid}/cwd`) : '';
      if (!cwd.startsWith(`${base}/`)) return [];
      const [, name, parent] = /\((.*)\) \S (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
      const isQemu = name.startsWith('qemu-system');
      return { pid: Number(pid), parent: Number(parent), name, cwd, isQemu, task: /\/tasks\/(\w+)/.exec(cwd)?.[1] };
    } catch {
      return [];
    }
  });
}

/**
 * Returns a command for a test's sandbox. When the command reads a line of input, it signals the sshd that started it,
 * and then runs `next` as root.
 */
export function createSshdSignalCommand(signal, next = ':') {
  const find = 'p=$$; until grep -q ^sshd /proc/$p/comm; do read -r _ _ _ p _ </proc/$p/stat; done';
  return ['sh', '-c', `${find}; exec sudo sh -c "echo armed; read -r _; kill -s ${signal} $p; ${next}"`];
}

/** Reads from /proc how a running process is confined. Mounts of the system's folders are left out. */
export function readConfinement(pid) {
  const read = (name, id = pid) => readFileSync(`/proc/${id}/${name}`, 'utf8');
  const field = (name, id = pid) => new RegExp(`^${name}:\\s+(\\S+)`, 'm').exec(read('status', id))[1];
  const mounts = read('mountinfo')
    .trim()
    .split('\n')
    .map((line) => line.split(' '))
    .map(([, , , , path, options]) => [path.replaceAll('\\040', ' ').replace('//deleted', ''), options.slice(0, 2)]);
  return {
    name: field('Name'),
    filters: Number(field('Seccomp_filters')) - Number(field('Seccomp_filters', 'self')),
    capabilities: Number.parseInt(field('CapEff'), 16),
    variables: read('environ')
      .split('\0')
      .flatMap((entry) => entry.split('=')[0] || [])
      .filter((name) => !['PWD', 'SHLVL', '_'].includes(name)),
    namespaces: ['user', 'mnt', 'net', 'pid', 'ipc'].filter(
      (kind) => readlinkSync(`/proc/${pid}/ns/${kind}`) !== readlinkSync(`/proc/self/ns/${kind}`),
    ),
    mounts: Object.fromEntries(mounts.filter(([path]) => !/^\/(usr|bin|lib|lib64|etc|nix|gnu)(\/|$)/.test(path))),
  };
}
