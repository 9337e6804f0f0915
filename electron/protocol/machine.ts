import * as z from 'zod';
import { IsolationReport } from './isolation.ts';

export const Check = z.object({
  name: z.string(),
  ok: z.boolean(),
  /** A warning comes with `ok`: Guesthouse works, but less well than it could. */
  warning: z.literal(true).optional(),
  /** The detail says what was found and, for a problem or a warning, what to do. */
  detail: z.string(),
});
export type Check = z.infer<typeof Check>;

export const Diagnosis = z.object({
  isolation: z.array(IsolationReport),
  /** The accelerator is `kvm`, `hvf`, `whpx`, `vz` or `tcg`, or null when no VM can start. */
  accelerator: z.string().nullable(),
  checks: z.array(Check),
});
export type Diagnosis = z.infer<typeof Diagnosis>;

export const Examination = Diagnosis.extend({
  versions: z.record(z.string(), z.string()),
  /** This computer uses or could use these parts, which the project has never run. */
  unverified: z.array(z.string()),
  /** If the client asked for a report, this is its text, which is safe to share. */
  report: z.string().optional(),
});
export type Examination = z.infer<typeof Examination>;

export function gradeOf({ ok, warning }: Omit<Check, 'name' | 'detail'>): string {
  return ok ? (warning ? 'warning' : 'ok') : 'PROBLEM';
}

export const FolderListing = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  folders: z.array(z.object({ name: z.string(), path: z.string() })),
});
export type FolderListing = z.infer<typeof FolderListing>;
