import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellQuote } from '../../../electron/engine/base/shell-quote.ts';
import { GUEST_ARCH } from '../../../electron/engine/sandbox/image/arch.ts';

/**
 * Writes the stand-in for vfkit to a folder. `variables` make an engine use it, and `calls` returns its logged starts
 * and REST calls. With `savesKernel`, only its first x64 machine boots in full, which suits the guest's own image alone.
 */
export function installVfkitStandIn(folder, { savesKernel = false } = {}) {
  const [program, log] = [join(folder, 'vfkit'), join(folder, 'vfkit.log')];
  const kernels = savesKernel && GUEST_ARCH === 'amd64' ? folder : '';
  const command = [process.execPath, join(import.meta.dirname, 'main.ts'), GUEST_ARCH, log, kernels]
    .map(shellQuote)
    .join(' ');
  writeFileSync(program, `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  writeFileSync(log, '');
  return {
    variables: { GUESTHOUSE_VFKIT: program, GUESTHOUSE_HYPERVISOR: 'vfkit' },
    calls: () => (readFileSync(log, 'utf8').match(/.+/g) ?? []).map((line) => JSON.parse(line)),
  };
}
