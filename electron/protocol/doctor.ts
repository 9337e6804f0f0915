import * as z from 'zod';
import { IsolationReport } from './isolation.ts';

export const DoctorCheck = z.object({
  name: z.string(),
  ok: z.boolean(),
  /** A warning comes with `ok`: Guesthouse works, but less well than it could. */
  warning: z.literal(true).optional(),
  /** The detail says what was found and, for a problem or a warning, what to do. */
  detail: z.string(),
});
export type DoctorCheck = z.infer<typeof DoctorCheck>;

export const SandboxDiagnosis = z.object({
  isolation: z.array(IsolationReport),
  /** The accelerator is `kvm`, `hvf`, `whpx`, `vz` or `tcg`, or null when no VM can start. */
  accelerator: z.string().nullable(),
  checks: z.array(DoctorCheck),
});
export type SandboxDiagnosis = z.infer<typeof SandboxDiagnosis>;

export const DoctorResult = SandboxDiagnosis.extend({
  versions: z.record(z.string(), z.string()),
  /** This computer uses or could use these parts, which the project has never run. */
  unverified: z.array(z.string()),
  /** If the client asked for a report, this is its text, which is safe to share. */
  report: z.string().optional(),
});
export type DoctorResult = z.infer<typeof DoctorResult>;

export function gradeCheck({ ok, warning }: Omit<DoctorCheck, 'name' | 'detail'>): string {
  return ok ? (warning ? 'warning' : 'ok') : 'PROBLEM';
}
