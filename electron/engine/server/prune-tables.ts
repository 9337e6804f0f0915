import { forgetUnusedDroppedParts } from '../folders/documents/dropped-parts.ts';
import { forgetExpiredUnknownBlobs } from '../folders/storage/quota.ts';
import { GATE_ACTOR } from '../gate/gate.ts';
import { pruneRuns } from '../store/tables/schedule-runs.ts';
import { deleteRemovedSchedules } from '../store/tables/schedules.ts';
import type { Services } from '../tasks/services.ts';

/** Deletes old rows from the tables whose rows do not go with their task. */
export function pruneTables({
  db,
  folders,
  gate,
  servers,
}: Pick<Services, 'db' | 'folders' | 'gate' | 'servers'>): void {
  forgetUnusedDroppedParts(folders.stores);
  forgetExpiredUnknownBlobs(db);
  servers.registry.statuses.forgetUnused();
  pruneRuns(db);
  deleteRemovedSchedules(db);
  gate.audit.trim(GATE_ACTOR);
}
