import type { Check } from '../../protocol/machine.ts';

export type Finding = Omit<Check, 'name'>;

export const fine = (detail: string): Finding => ({ ok: true, detail });
export const warning = (detail: string): Finding => ({ ok: true, warning: true, detail });
export const problem = (detail: string): Finding => ({ ok: false, detail });

export const GB = 1024 ** 3;

export function amount(bytes: number): string {
  return bytes < GB ? `${Math.floor(bytes / 1024 ** 2)} MB` : `${(bytes / GB).toFixed(1)} GB`;
}
