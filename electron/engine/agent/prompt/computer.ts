import { hasFullAccess, ISOLATIONS } from '../../../protocol/isolation.ts';
import type { Isolation } from '../../../protocol/task.ts';
import type { Policy } from '../../gate/subject.ts';
import { relaysEveryTcpProgram } from '../../sandbox/tcp-network.ts';

const RELAY_NOTE =
  'Every TCP program has a network, ssh and database clients too. Any name resolves to a stand-in address, and UDP, ping ' +
  'and other DNS records do not work.';
const PROXY_NOTE =
  'Its only network is an HTTP proxy, which the usual tools are set up for. Programs that ignore proxies, such as ssh ' +
  'and database clients, have none.';
const NO_ROOT_NOTE =
  'It has the programs that the user has installed, read-only, and no sudo: install into the folder, a venv or ~/.local.';

/** On an earlier image, the shell says how to get a program of these that is missing. */
const VM_TOOLS_NOTE =
  'gcc, g++, make, pip, uv, npm, pnpm and yarn are there. "sudo apt-get install" needs no update first, and has golang-go, ' +
  'cargo, maven, default-jdk-headless, postgresql, podman, docker.io and more. There is no systemd, so an installed service ' +
  'does not run until you start it, also after a sleep: "sudo service postgresql start", or its program in the background. ' +
  'Docker starts by itself.';

const CONTAINER_TOOLS_NOTE =
  'gcc, g++, make, pip, uv, npm, pnpm and yarn are there. "apt-get install" needs no update first, and has golang-go, ' +
  'cargo, maven, default-jdk-headless, postgresql and more. There is no systemd, so an installed service does not run ' +
  'until you start it, also after a sleep: "service postgresql start", or its program in the background. Docker, Podman ' +
  'and mounts do not work in it.';

const SYSTEM = process.platform === 'darwin' ? 'macOS' : 'Linux';

const DESCRIPTIONS: Record<Isolation, string> = {
  vm: 'a Debian virtual machine with Node.js, Python, git and passwordless sudo.',
  container: 'a Debian container with Node.js, Python and git, as root.',
  fence:
    `a fenced part of the user's ${SYSTEM} computer, which hides their files. ${NO_ROOT_NOTE}` +
    (process.platform === 'darwin' ? ' No server can listen, not even on localhost.' : ''),
  none:
    `the user's own account on their ${SYSTEM} computer, with no isolation. A command can reach their real files, ` +
    'credentials, programs and network, and what it does there cannot be undone. Keep to the copies, and install ' +
    'nothing and change nothing outside them, unless the user asks for it. Leave the proxy variables as they are.',
};

/** Whether the sandbox has the programs of Guesthouse's own image, which the built-in skills describe. */
export function runsOnAppImage({ isolation = 'vm', projectImage }: Policy): boolean {
  return ISOLATIONS[isolation].hasOwnSystem && !projectImage;
}

/** Describes what the agent's commands run on, to complete a sentence that begins "You work in". */
export function describeComputer({ isolation = 'vm', projectImage }: Policy): string {
  if (projectImage) return `a container of the project's own image, ${projectImage}, as root. ${PROXY_NOTE}`;
  if (hasFullAccess(isolation)) return DESCRIPTIONS[isolation];
  return `${DESCRIPTIONS[isolation]} ${relaysEveryTcpProgram(isolation) ? RELAY_NOTE : PROXY_NOTE}`;
}

/** Tells the agent how to build software and start services, or returns null where the programs are the user's own. */
export function describeBuildTools(policy: Policy): string | null {
  if (!runsOnAppImage(policy)) return null;
  return ISOLATIONS[policy.isolation ?? 'vm'].hasOwnKernel ? VM_TOOLS_NOTE : CONTAINER_TOOLS_NOTE;
}
