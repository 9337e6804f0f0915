import { Failure } from '../../../protocol/failure.ts';
import type { Enclosure } from '../local/backend.ts';
import { createBubblewrapEnclosure } from './bubblewrap.ts';
import { createSeatbeltEnclosure } from './seatbelt.ts';
import type { FenceHost } from './visibility.ts';

export function createFenceEnclosure(platform: NodeJS.Platform, host: FenceHost): Enclosure {
  if (platform === 'linux') return createBubblewrapEnclosure(host);
  if (platform === 'darwin') return createSeatbeltEnclosure(host);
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
