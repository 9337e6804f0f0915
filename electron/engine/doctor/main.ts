// This program runs doctor when no engine starts or answers. It takes no lock, and only reads the database.
// Usage: node doctor-main.js REQUEST, where REQUEST is a DoctorRequest as JSON.
import { dirname, join } from 'node:path';
import type { AcceleratorChoice } from '../../protocol/desk.ts';
import { adoptProxySettings } from '../network/environment.ts';
import { acceleratorSetting } from '../sandbox/acceleration.ts';
import { VmBackend } from '../sandbox/hypervisors.ts';
import { USUAL_SIZE } from '../sandbox/size.ts';
import { readSetting } from '../store/database.ts';
import { systemKeychain } from '../store/keychain.ts';
import { Secrets } from '../store/secrets.ts';
import { examine } from './examine.ts';
import { problem } from './finding.ts';

interface Request {
  home: string;
  cache: string;
  /** Explains why no engine is running. */
  failure: string;
  recheck?: boolean;
  report?: boolean;
}

const { home, cache, failure, recheck = false, report } = JSON.parse(process.argv[2] ?? '') as Request;
adoptProxySettings();
const sources = join(dirname(import.meta.dirname), 'vm-images');
const keptImages = join(home, 'images');
const accelerator = (): AcceleratorChoice => acceleratorSetting(readSetting(home, 'accelerator'));
const examination = await examine(
  {
    home,
    cache,
    sandboxMb: USUAL_SIZE.memoryMb,
    engine: problem(failure),
    diagnoseSandbox: () => new VmBackend({ sources, cache, keptImages, bootSeconds: 0, accelerator }).diagnose(recheck),
    checkSecrets: () => new Secrets(join(home, 'secrets.json'), systemKeychain()).check(),
  },
  // No variables are passed, because the model's are still in this process's environment, which the report reads.
  report ? { variables: {} } : null,
);
process.stdout.write(JSON.stringify(examination), () => process.exit(0));
