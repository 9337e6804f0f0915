import type { DoctorCheck } from '../../../protocol/doctor.ts';
import { readProgramVersion } from '../../base/program-version.ts';

/** Ubuntu 22.04 ships this version. */
const MIN_VERSION = { major: 6, minor: 2 };
const TESTED_VERSION = '7.2';

export async function checkQemuVersion(qemu: string): Promise<DoctorCheck> {
  const name = 'qemu-version';
  const version = await readProgramVersion(qemu);
  const remedy = 'or name another in GUESTHOUSE_QEMU, then run "guesthouse engine stop".';
  if ('failure' in version)
    return { name, ok: false, detail: `${qemu} does not run: ${version.failure}. Install QEMU again, ${remedy}` };
  const { text, major, minor } = version;
  if ((major - MIN_VERSION.major || minor - MIN_VERSION.minor) < 0) {
    const detail = `QEMU ${text} is too old. Install ${MIN_VERSION.major}.${MIN_VERSION.minor} or later, ${remedy}`;
    return { name, ok: false, detail };
  }
  const untried =
    `${major}.${minor}` === TESTED_VERSION ? '' : ` The project's test suite has run only on ${TESTED_VERSION}.`;
  return { name, ok: true, detail: `QEMU ${text}.${untried}` };
}
