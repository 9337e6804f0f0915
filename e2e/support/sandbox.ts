import { expect, onTestFinished } from 'vitest';
import { NEVER_ABORTED } from '../../electron/engine/base/abort.ts';
import { getHostPackageSettings } from '../../electron/engine/network/settings/package-sources.ts';

/** Starts a sandbox without an engine, until the test ends. `sh` returns the output of a script that must succeed. */
export async function startSandbox(backend, directory, more = {}) {
  const options = { network: getHostPackageSettings(), signal: NEVER_ABORTED, onProgress() {}, onNotice: expect.fail };
  const sandbox = await backend.start({ ...options, ...more, directory });
  onTestFinished(() => sandbox.kill());
  async function sh(script) {
    let output = '';
    const { outcome } = await sandbox.runScript(`set -e; ${script}`, '/home/agent', (data) => {
      output += data;
    });
    expect((await outcome).status, output).toBe(0);
    return output.trim();
  }
  return { sandbox, sh };
}
