import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { engineNode } from '../client/engine.ts';
import { Failure } from '../protocol/failure.ts';
import { print } from './shared.ts';

export function addSetupCommand(program: Command): void {
  program
    .command('setup')
    .description("install QEMU, after asking, and build the sandbox's image if none came with Guesthouse")
    .action(async () => {
      const dist = dirname(fileURLToPath(import.meta.url));
      // The set-up does not run in the engine, which has no terminal on which sudo could ask for a password.
      const child = spawn(
        engineNode(dirname(dist)),
        ['--disable-warning=ExperimentalWarning', join(dist, 'setup-main.js')],
        {
          stdio: ['inherit', 2, 2],
        },
      );
      process.once('SIGTERM', () => child.kill());
      const [status] = await once(child, 'exit');
      if (status !== 0)
        throw new Failure('image_unavailable', 'The set-up did not finish. Mend what it reported, then run it again.');
      print({ ready: true }, 'Guesthouse is ready.');
    });
}
