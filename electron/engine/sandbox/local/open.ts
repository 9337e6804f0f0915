import { delimiter, isAbsolute, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { placesIn } from '../layout.ts';
import type { Enclosure } from './backend.ts';
import { findPrograms, systemPath } from './programs.ts';

/** Full access uses the same copy and the same warden as a fence, with nothing around them. */
export function openEnclosure(sources: string, platform: NodeJS.Platform): Enclosure {
  return {
    name: 'none',
    label: 'Full access',
    mechanism: 'Your own account, with no isolation',
    isProven: false,
    hasOwnLoopback: false,
    async inspect() {
      if (platform !== 'linux' && platform !== 'darwin')
        throw new Failure('isolation_unavailable', 'It is offered only on Linux and macOS. Use the virtual machine.');
      const own = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
      return {
        programs: await findPrograms([...systemPath(platform), ...own], () => true),
        version: '',
        limits:
          platform === 'linux'
            ? ['A credential route serves one task with full access at a time.']
            : [
                'Credential routes do not work, ports are not listed, and Stop misses a program that has made itself a daemon.',
              ],
        plan: async (room) => ({
          places: placesIn(room),
          scripts: join(sources, 'guest'),
          warden: join(sources, 'warden'),
          run: join(room, 'run'),
          base: 'inherit',
          wrapper: () => [],
        }),
      };
    },
  };
}
