import { createHash } from 'node:crypto';
import { Failure } from '../../electron/protocol/failure.ts';
import { download } from './download.ts';

export const VFKIT = {
  version: '0.6.4',
  /** This is the hash of the release's universal binary. */
  sha256: '0ed83fc8ca7aa708598835480dba1362406aa7cd1dab3b27464eb76327d9652d',
};
const PROJECT = 'https://github.com/crc-org/vfkit';

/** Downloads vfkit, the helper for Apple's Virtualization framework, and its licence. */
export async function fetchVfkit(project = PROJECT, pin = VFKIT): Promise<{ program: Buffer; licence: string }> {
  const program = await download(`${project}/releases/download/v${pin.version}/vfkit`);
  const found = createHash('sha256').update(program).digest('hex');
  if (found !== pin.sha256) {
    throw new Failure(
      'download_failed',
      `vfkit ${pin.version} was not packaged: its SHA-256 is ${found}, and should be ${pin.sha256}.`,
    );
  }
  return { program, licence: String(await download(`${project}/raw/v${pin.version}/LICENSE`)) };
}
