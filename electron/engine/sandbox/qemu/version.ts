import type { Check } from '../../../protocol/machine.ts';
import { versionOf } from '../version.ts';

/** Ubuntu 22.04 ships this version. */
const OLDEST = { major: 6, minor: 2 };
const TESTED = '7.2';

export async function checkQemuVersion(qemu: string): Promise<Check> {
  const name = 'qemu-version';
  const version = await versionOf(qemu);
  const remedy = 'or name another in GUESTHOUSE_QEMU, then run "guesthouse engine stop".';
  if ('failure' in version)
    return { name, ok: false, detail: `${qemu} does not run: ${version.failure}. Install QEMU again, ${remedy}` };
  const { text, major, minor } = version;
  if ((major - OLDEST.major || minor - OLDEST.minor) < 0) {
    const detail = `QEMU ${text} is too old. Install ${OLDEST.major}.${OLDEST.minor} or later, ${remedy}`;
    return { name, ok: false, detail };
  }
  const untried = `${major}.${minor}` === TESTED ? '' : ` The project has run only ${TESTED}.`;
  return { name, ok: true, detail: `QEMU ${text}.${untried}` };
}
