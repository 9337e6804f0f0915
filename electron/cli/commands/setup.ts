import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Command } from 'commander';
import { findEngineNode } from '../../client/engine.ts';
import { Failure } from '../../protocol/failure.ts';
import { APP_ROOT } from '../connection.ts';
import { print } from '../output.ts';

export function addSetupCommand(program: Command): void {
  program
    .command('setup')
    .description("install QEMU, after asking, and build the sandbox's image if none came with Guesthouse")
    .action(async () => {
      // The set-up does not run in the engine, which has no terminal on which sudo could ask for a password.
      const args = ['--disable-warning=ExperimentalWarning', join(APP_ROOT, 'dist', 'setup-main.js')];
      const child = spawn(findEngineNode(APP_ROOT), args, { stdio: ['inherit', 2, 2] });
      process.once('SIGTERM', () => child.kill());
      const [status] = await once(child, 'exit');
      if (status !== 0)
        throw new Failure('image_unavailable', 'The set-up did not finish. Mend what it reported, then run it again.');
      print({ ready: true }, 'Guesthouse is ready.');
    });
}
