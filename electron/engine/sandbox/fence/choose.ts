import { Failure } from '../../../protocol/failure.ts';
import type { Enclosure } from '../local/backend.ts';
import { bubblewrapEnclosure } from './bubblewrap.ts';
import { seatbeltEnclosure } from './seatbelt.ts';
import type { Host } from './view.ts';

export function fenceFor(platform: NodeJS.Platform, host: Host): Enclosure {
  if (platform === 'linux') return bubblewrapEnclosure(host);
  if (platform === 'darwin') return seatbeltEnclosure(host);
  const why =
    'There is a fence only for Linux and macOS. Use the virtual machine: neither WSL nor a git worktree confines an agent.';
  return {
    name: 'fence',
    label: 'The fence',
    mechanism: 'none on this system',
    isProven: false,
    hasOwnLoopback: false,
    inspect: () => Promise.reject(new Failure('isolation_unavailable', why)),
  };
}
