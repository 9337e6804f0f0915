import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { getCacheFolder } from '../electron/client/app-folders.ts';
import { ImageStore } from '../electron/engine/sandbox/image/images.ts';
import { describeContract } from './support/contract.ts';
import { readMagicAt } from './support/vfkit/grammar.ts';
import { createWorld, filesIn, ROOT } from './support/world.ts';

test("the kernel is an uncompressed Image, which is all that Apple's hypervisor boots", async () => {
  const { kernel } = await new ImageStore(join(ROOT, 'vm-images/recipe'), getCacheFolder()).current();
  expect(readMagicAt(kernel, 0x38)).toBe('ARMd');
});

describeContract({ title: 'QEMU on arm64', isolation: 'vm', mechanism: /^QEMU/, told: 'a Debian virtual machine' });

test('its programs run, and a document that they make comes back', async () => {
  const world = createWorld({ GUESTHOUSE_BOOT_SECONDS: '600' });
  onTestFinished(() => world.dispose());
  const folder = world.folder('letters', { 'note.txt': 'Hello\n' });
  const { task } = await world.cli('new', '--folder', folder);
  const script = `uname -m; node -p process.arch; python3 -c 'import pandas; print(pandas.Series([1, 2]).sum())'
    soffice --headless --convert-to pdf note.txt >/dev/null; pdftotext note.pdf - | head -n 1`;
  expect(await world.sh(task, script)).toBe('aarch64\narm64\n3\nHello\n');
  await world.cli('apply', task);
  expect(filesIn(folder)['note.pdf']).toMatch(/^%PDF-/);
  // The guest's first program opens the console before loading any driver, and Apple's VM has only the virtio console.
  expect(await world.sh(task, 'grep -c /virtio_console.ko /usr/lib/modules/*/modules.builtin')).toBe('1\n');
});
