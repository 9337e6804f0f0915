import type { Policy } from '../gate/subject.ts';

const BY_PROXY = 'Its only network is an HTTP proxy, which the usual tools are set up for.';
const NO_ROOT =
  'It has the programs that the user has installed, read-only, and no sudo: install into the folder, a venv or ~/.local.';

/** Describes what the agent's commands run on, to complete a sentence that begins "You work in". */
export function computerOf({ isolation = 'vm' }: Policy, platform: NodeJS.Platform = process.platform): string {
  const system = platform === 'darwin' ? 'macOS' : 'Linux';
  if (isolation === 'vm')
    return `a Debian virtual machine with Node.js, Python, git and passwordless sudo. ${BY_PROXY}`;
  if (isolation === 'fence') {
    const loopback = platform === 'darwin' ? ' No server can listen, not even on localhost.' : '';
    return `a fenced part of the user's ${system} computer, which hides their files. ${NO_ROOT} ${BY_PROXY}${loopback}`;
  }
  return (
    `the user's own account on their ${system} computer, with no isolation. A command can reach their real files, ` +
    'credentials, programs and network, and what it does there cannot be undone. Keep to the copies, and install ' +
    'nothing and change nothing outside them, unless the user asks for it. Leave the proxy variables as they are.'
  );
}
