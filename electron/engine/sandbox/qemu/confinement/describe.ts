import type { DoctorCheck } from '../../../../protocol/doctor.ts';
import { type Confinement, WRAPPER_KINDS } from './choose.ts';

const UNCONFINED = 'Nothing confines QEMU itself, so a guest that broke into it would have your account.';

function formatList(parts: readonly (string | false)[]): string {
  return new Intl.ListFormat('en-GB').format(parts.filter((part) => part !== false));
}

function describeConfinement({ launcher: { wrapper, filtered }, observed }: Confinement): string {
  if (!observed) {
    if (!wrapper && !filtered) return UNCONFINED;
    return `QEMU is started under ${wrapper ? WRAPPER_KINDS[wrapper.name].label : 'its system call filter'}, but that could not be checked.`;
  }
  const { filter, files, network, processes } = observed;
  const means = formatList([
    wrapper !== null && (files || network) && WRAPPER_KINDS[wrapper.name].label,
    filter && 'its system call filter',
  ]);
  if (!means) return UNCONFINED;
  const held = formatList([
    files && 'was refused a file that is not its own',
    network && 'had no network',
    processes && 'saw no other process',
  ]);
  const open = formatList([
    !files && 'open your files',
    !network && 'use the network',
    files && !processes && 'learn which files and processes exist',
  ]);
  return [
    `QEMU is confined by ${means}.`,
    ...(held ? [`In a trial here it ${held}.`] : []),
    ...(open ? [`It can ${open}.`] : []),
  ].join(' ');
}

/** Builds doctor's check. It reports what a trial showed on this computer, and nothing that was only intended. */
export function checkConfinement(confinement: Confinement): DoctorCheck {
  const { observed, reasons } = confinement;
  const isWhole = observed?.files && observed.network && reasons.length === 0;
  const detail = [describeConfinement(confinement), ...reasons].join(' ');
  return { name: 'confinement', ok: true, ...(!isWhole && { warning: true }), detail };
}
