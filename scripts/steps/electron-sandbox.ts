import { realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readTextOrEmptySync } from '../../electron/engine/base/files.ts';
import { shellQuote } from '../../electron/engine/base/shell-quote.ts';

const SETUID = 0o4000;

function readKernelSetting(name: string): string {
  return readTextOrEmptySync(`/proc/sys/${name.replaceAll('.', '/')}`).trim();
}

/**
 * On Linux, Chromium's sandbox needs either user namespaces or a helper that runs as root, and Electron aborts with
 * neither. Returns the remedy if this system withholds both from the Electron at this path, and otherwise null.
 */
export function explainElectronSandbox(electron: string, readSetting = readKernelSetting): string | null {
  const program = realpathSync(electron);
  const helper = join(dirname(program), 'chrome-sandbox');
  const stats = statSync(helper, { throwIfNoEntry: false });
  if (stats?.uid === 0 && stats.mode & SETUID) return null;
  const setUpHelper = `  sudo chown root ${shellQuote(helper)} && sudo chmod 4755 ${shellQuote(helper)}`;
  if (readSetting('kernel.apparmor_restrict_unprivileged_userns') === '1') {
    const profile = `abi <abi/4.0>, profile guesthouse-electron "${program}" flags=(unconfined) { userns, }`;
    return [
      "AppArmor keeps Electron's sandbox from using user namespaces, as Ubuntu does by default. To allow it, run:",
      `  echo ${shellQuote(profile)} | sudo tee /etc/apparmor.d/guesthouse-electron && sudo systemctl reload apparmor`,
      "Or let Electron's helper run as root, which has to be done again whenever Electron is downloaded:",
      setUpHelper,
    ].join('\n');
  }
  if (['kernel.unprivileged_userns_clone', 'user.max_user_namespaces'].every((name) => readSetting(name) !== '0'))
    return null;
  return `This system has switched off user namespaces, so Electron's sandbox needs its helper to run as root:\n${setUpHelper}`;
}
