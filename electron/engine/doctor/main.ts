// This program runs doctor when no engine starts or answers. It takes no lock, and only reads the database.
// Usage: node doctor-main.js REQUEST, where REQUEST is a DoctorRequest as JSON.

import { dirname, join } from 'node:path';
import type { AcceleratorChoice } from '../../protocol/settings.ts';
import { Autostart } from '../autostart/autostart.ts';
import { adoptShellPath } from '../base/shell-path.ts';
import { applyProxySettings } from '../network/settings/host-proxy.ts';
import { ignoreEarlierImageChecks } from '../sandbox/image/digest.ts';
import { parseStoredAccelerator } from '../sandbox/vm/accelerator-setting.ts';
import { VmBackend } from '../sandbox/vm/backend.ts';
import { DEFAULT_SANDBOX_SIZE } from '../sandbox/vm/size.ts';
import { readSetting } from '../store/database.ts';
import { systemKeychain } from '../store/secrets/keychain.ts';
import { Secrets } from '../store/secrets/secrets.ts';
import { examineInstallation } from './examine.ts';
import { problemFinding } from './finding.ts';

interface DoctorRequest {
  home: string;
  cache: string;
  /** Explains why no engine is running. */
  failure: string;
  recheck?: boolean;
  report?: boolean;
}

const { home, cache, failure, recheck = false, report } = JSON.parse(process.argv[2] ?? '') as DoctorRequest;
await adoptShellPath();
applyProxySettings();
ignoreEarlierImageChecks();
const sources = join(dirname(import.meta.dirname), 'vm-images');
const keptImages = join(home, 'images');
const accelerator = (): AcceleratorChoice => parseStoredAccelerator(readSetting(home, 'accelerator'));
const examination = await examineInstallation(
  {
    home,
    cache,
    sandboxMb: DEFAULT_SANDBOX_SIZE.memoryMb,
    engine: problemFinding(failure),
    autostart: new Autostart({ home, cache, appRoot: dirname(import.meta.dirname) }),
    diagnoseSandbox: () => new VmBackend({ sources, cache, keptImages, bootSeconds: 0, accelerator }).diagnose(recheck),
    checkSecrets: () => new Secrets(join(home, 'secrets.json'), systemKeychain()).check(),
  },
  // No variables are passed, because the model's are still in this process's environment, which the report reads.
  report ? { variables: {} } : null,
);
process.stdout.write(JSON.stringify(examination), () => process.exit(0));
