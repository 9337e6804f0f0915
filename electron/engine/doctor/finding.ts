import type { DoctorCheck } from '../../protocol/doctor.ts';

export type Finding = Omit<DoctorCheck, 'name'>;

export const okFinding = (detail: string): Finding => ({ ok: true, detail });
export const warningFinding = (detail: string): Finding => ({ ok: true, warning: true, detail });
export const problemFinding = (detail: string): Finding => ({ ok: false, detail });

export const GB = 1024 ** 3;

export function formatSize(bytes: number): string {
  return bytes < GB ? `${Math.floor(bytes / 1024 ** 2)} MB` : `${(bytes / GB).toFixed(1)} GB`;
}
