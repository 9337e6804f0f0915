import * as z from 'zod';
import type { ContainerSettings } from '../../../protocol/containers.ts';
import type { Database } from '../database.ts';

/** An image on a machine, with what a start needs to know of it. */
export const ContainerImage = z.object({
  /** The runtime's id for it, which is a digest of its contents. */
  digest: z.string().regex(/^sha256:[0-9a-f]{64}$/),
  /** The name that a project gave. It is null for the image of Guesthouse's own recipe. */
  name: z.string().nullable(),
  programs: z.object({ python3: z.string(), rg: z.string().nullable(), find: z.string().nullable() }),
  /** The variables that the image gives its commands. */
  variables: z.record(z.string(), z.string()),
  /** The addresses that its package managers are known to fetch from. */
  sources: z.array(z.string()),
  /** Sentences for the user on what does not work because a program is missing. */
  limits: z.array(z.string()),
});
export type ContainerImage = z.infer<typeof ContainerImage>;

export interface StoredContainerSettings extends Omit<ContainerSettings, 'image'> {
  /** The project's own image, if it has one. */
  image: ContainerImage | null;
}

const DEFAULTS: StoredContainerSettings = { runtime: null, machine: null, image: null, memoryMb: null };

/** Without a project, this returns the defaults. */
export function readContainerSettings(db: Database, project: string | undefined): StoredContainerSettings {
  const row = db.get<Omit<ContainerSettings, 'image'> & { image: string | null }>(
    'SELECT runtime, machine, image, memory_mb AS memoryMb FROM container_settings WHERE project = ?',
    project ?? null,
  );
  return row ? { ...row, image: JSON.parse(row.image ?? 'null') } : DEFAULTS;
}

export function saveContainerSettings(db: Database, project: string, settings: StoredContainerSettings): void {
  const { runtime, machine, image, memoryMb } = settings;
  const values = [project, runtime, machine, image && JSON.stringify(image), memoryMb];
  db.run('INSERT OR REPLACE INTO container_settings VALUES (?, ?, ?, ?, ?)', ...values);
  db.emit({ type: 'projects/updated' });
}

/** It does nothing if the other project has settings of its own. */
export function copyContainerSettings(db: Database, from: string, to: string): void {
  const sql = `INSERT OR IGNORE INTO container_settings
    SELECT ?, runtime, machine, image, memory_mb FROM container_settings WHERE project = ?`;
  db.run(sql, to, from);
}
