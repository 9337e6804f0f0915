import { lastLines } from '../../base/child-process.ts';
import { readTextOrEmptySync } from '../../base/files.ts';

function readSysctl(name: string): string | null {
  return readTextOrEmptySync(`/proc/sys/${name.replaceAll('.', '/')}`).trim() || null;
}

/**
 * Explains why bubblewrap could not create its namespaces, and what to do. `alternative` is a sentence that suggests
 * another way forward.
 */
export function explainBubblewrapError(
  program: string,
  stderr: string,
  setting = readSysctl,
  alternative = 'Use the virtual machine. ',
): string {
  const quoted = `bubblewrap said: ${lastLines(stderr.trim(), 2)}`;
  const switchedOff = (name: string, value: number): string =>
    `This system has switched off user namespaces, which it needs. Switch them on with "sudo sysctl ${name}=${value}". ${quoted}`;
  if (setting('user.max_user_namespaces') === '0') return switchedOff('user.max_user_namespaces', 15_000);
  if (setting('kernel.unprivileged_userns_clone') === '0') return switchedOff('kernel.unprivileged_userns_clone', 1);
  const isDenied = /Permission denied|Operation not permitted|No permissions/i.test(stderr);
  if (isDenied && setting('kernel.apparmor_restrict_unprivileged_userns') === '1') {
    const profile = `abi <abi/4.0>, profile bwrap ${program} flags=(unconfined) { userns, }`;
    return (
      'AppArmor keeps bubblewrap from using user namespaces, as Ubuntu does by default. To allow it, save the line ' +
      `"${profile}" as /etc/apparmor.d/bwrap, and run "sudo systemctl reload apparmor". ${quoted}`
    );
  }
  if (isDenied)
    return `This system does not let bubblewrap make namespaces, as is usual inside a container. ${alternative}${quoted}`;
  return `bubblewrap does not work here. Install the package bubblewrap anew. ${alternative}${quoted}`;
}
