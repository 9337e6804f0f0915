import { expect, onTestFinished, test } from 'vitest';
import { findQemu } from '../electron/engine/sandbox/qemu/backend.ts';
import { installFakeWindows } from './support/fake-windows.ts';
import { createWorld } from './support/world.ts';

test('a profile that hangs and one that loses the link are passed over, and a real guest runs on the next', async () => {
  const world = createWorld();
  onTestFinished(() => world.dispose());
  await world.cli('size', '--cpus', '2');
  await world.cli('engine', 'stop');
  const { setQemu, listBoots } = installFakeWindows(world);
  // This QEMU emulates when it is asked for whpx. With the default irqchip, its guest boots but never finds the link.
  setQemu(`
    case "$*" in *kernel-irqchip=off*'-smp 2'*) exec sleep 600 ;; *kernel-irqchip=off*) port=link ;; *) port=lost ;; esac
    for argument; do
      shift
      case $argument in whpx*) argument=tcg ;; *name=guesthouse.link) argument=\${argument%link}$port ;; esac
      set -- "$@" "$argument"
    done
    exec '${findQemu()}' "$@"`);

  const { task } = await world.cli('new');
  expect(await world.sh(task, 'nproc; grep -o no_timer_check /proc/cmdline')).toBe('1\nno_timer_check\n');
  expect(listBoots().map((line) => /-accel (\S+).* (-smp \d+)/.exec(line).slice(1).join(' '))).toEqual([
    'whpx,kernel-irqchip=off -smp 2',
    'whpx -smp 2',
    'whpx,kernel-irqchip=off -smp 1',
    'whpx,kernel-irqchip=off -smp 1',
  ]);
});
