import { z } from 'zod';
import { IsolationReport } from './isolation.ts';

export const Diagnosis = z.object({
  isolation: z.array(IsolationReport),
  /** `kvm`, `hvf`, `whpx` or `tcg`; null when no VM can start. */
  accelerator: z.string().nullable(),
  checks: z.array(z.object({ name: z.string(), ok: z.boolean(), detail: z.string() })),
});
export type Diagnosis = z.infer<typeof Diagnosis>;

export const FolderListing = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  folders: z.array(z.object({ name: z.string(), path: z.string() })),
});
export type FolderListing = z.infer<typeof FolderListing>;
