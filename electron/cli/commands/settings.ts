import type { Command } from 'commander';
import { plural } from '../../protocol/format.ts';
import { parseWholeNumber } from '../arguments.ts';
import { call } from '../connection.ts';
import { print } from '../output.ts';

export function addSettingsCommands(program: Command): void {
  program
    .command('accelerator [name]')
    .description('show or choose how VMs run: auto, tcg (software emulation), or a hardware accelerator such as kvm')
    .action(async (choose?: string) => {
      const result = await call('sandbox/accelerator', { choose });
      const overridden = result.fromVariable ? ', from GUESTHOUSE_ACCELERATOR, which overrides the setting' : '';
      print(result, `${result.accelerator}${overridden}. This system has ${result.choices.join(', ')}.`);
    });

  program
    .command('size')
    .description('show or set the size of sandboxes that start from now on')
    .option('--memory <mb>', 'memory, in MB', parseWholeNumber)
    .option('--cpus <count>', 'processors; an emulated sandbox always has one', parseWholeNumber)
    .action(async ({ memory, cpus }: { memory?: number; cpus?: number }) => {
      const now = (await call('sandbox/size', {})).size;
      const wanted =
        (memory ?? cpus) === undefined ? undefined : { memoryMb: memory ?? now.memoryMb, cpus: cpus ?? now.cpus };
      const { size, atOnce } = await call('sandbox/size', { size: wanted });
      print({ ...size, atOnce }, `${size.memoryMb} MB, ${plural(size.cpus, 'processor')}. ${atOnce} can run at once.`);
    });
}
