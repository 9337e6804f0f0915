import type { Isolation } from '../../../protocol/task.ts';
import type { Policy } from '../../gate/subject.ts';

const PROXY_NOTE = 'Its only network is an HTTP proxy, which the usual tools are set up for.';
const NO_ROOT_NOTE =
  'It has the programs that the user has installed, read-only, and no sudo: install into the folder, a venv or ~/.local.';

const SYSTEM = process.platform === 'darwin' ? 'macOS' : 'Linux';

const DESCRIPTIONS: Record<Isolation, string> = {
  vm: `a Debian virtual machine with Node.js, Python, git and passwordless sudo. ${PROXY_NOTE}`,
  fence:
    `a fenced part of the user's ${SYSTEM} computer, which hides their files. ${NO_ROOT_NOTE} ${PROXY_NOTE}` +
    (process.platform === 'darwin' ? ' No server can listen, not even on localhost.' : ''),
  none:
    `the user's own account on their ${SYSTEM} computer, with no isolation. A command can reach their real files, ` +
    'credentials, programs and network, and what it does there cannot be undone. Keep to the copies, and install ' +
    'nothing and change nothing outside them, unless the user asks for it. Leave the proxy variables as they are.',
};

/** Describes what the agent's commands run on, to complete a sentence that begins "You work in". */
export function describeComputer({ isolation = 'vm' }: Policy): string {
  return DESCRIPTIONS[isolation];
}
