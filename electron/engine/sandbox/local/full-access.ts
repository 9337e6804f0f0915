import { delimiter, isAbsolute, join } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { getPathsUnderRoot } from '../layout.ts';
import type { Enclosure } from './backend.ts';
import { findHostPrograms, getSystemPath } from './programs.ts';

/** Full access uses the same copy and the same warden as a fence, with nothing around them. */
export function createFullAccessEnclosure(sources: string, platform: NodeJS.Platform): Enclosure {
  return {
    name: 'none',
    label: 'Full access',
    mechanism: 'Your own account, with no isolation',
    isProven: false,
    hasOwnLoopback: false,
    async inspect() {
      if (platform !== 'linux' && platform !== 'darwin')
        throw new Failure('isolation_unavailable', 'It is offered only on Linux and macOS. Use the virtual machine.');
      const userPath = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
      return {
        programs: await findHostPrograms([...getSystemPath(platform), ...userPath], () => true),
        version: '',
        limits:
          platform === 'linux'
            ? ['A credential route serves one task with full access at a time.']
            : [
                'Credential routes do not work, ports are not listed, and Stop misses a program that has made itself a daemon.',
              ],
        plan: async (root) => ({
          paths: getPathsUnderRoot(root),
          scripts: join(sources, 'guest'),
          warden: join(sources, 'warden'),
          settingsFolder: join(root, 'run'),
          baseVariables: 'inherit',
          wrapper: () => [],
        }),
      };
    },
  };
}
