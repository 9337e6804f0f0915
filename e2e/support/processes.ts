import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

/** The living processes whose working directory is below a test's own folder: its engine, and all that that started. */
export function processesBelow(base) {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const cwd = /^\d+$/.test(pid) ? readlinkSync(`/proc/${pid}/cwd`) : '';
      if (!cwd.startsWith(`${base}/`)) return [];
      const [, name, parent, group] = /\((.*)\) \S (\d+) (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
      // QEMU forks to save its state, and only the leader of the group is the machine.
      const isQemu = name.startsWith('qemu-system') && group === pid;
      return { pid: Number(pid), parent: Number(parent), name, cwd, isQemu, task: /\/tasks\/(\w+)/.exec(cwd)?.[1] };
    } catch {
      return [];
    }
  });
}

/** A command for a test's own sandbox. At a line of input it signals the sshd that started it. */
export function signalToSshd(signal) {
  const find = 'p=$$; until grep -q ^sshd /proc/$p/comm; do read -r _ _ _ p _ </proc/$p/stat; done';
  return ['sh', '-c', `${find}; exec sudo sh -c "echo armed; read -r _; kill -s ${signal} $p"`];
}
