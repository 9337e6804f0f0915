import { join, relative, sep } from 'node:path';
import { Failure } from '../../../protocol/failure.ts';
import { contains } from '../../folders/connect.ts';
import { withFastWalk } from '../../folders/host/fast-walk.ts';
import { HostFolder } from '../../folders/host/folder.ts';
import { listOverrides } from '../../folders/host/withholding/overrides.ts';
import { WithholdingRules } from '../../folders/host/withholding/rules.ts';
import type { Database } from '../../store/database.ts';
import type { ScheduleRecord } from '../../store/tables/schedules.ts';
import { listSeenDirectories, listSnapshots, type Snapshot, selectSnapshot } from '../../store/tables/snapshots.ts';

/** A part of a schedule's folders that has its own snapshot: the watched folder, or a connected folder apart from that. */
export interface Area {
  schedule: string;
  /** This tells the area from every other that the schedule has, or had before it was changed. */
  key: string;
  /** This is the real path of the connected folder. All other paths are relative to it. */
  root: string;
  top: string;
  /** This is the watched folder, if it lies inside this area. */
  without: string | null;
  isWatched: boolean;
}

/** An area that is there, with what one scan of it needs. */
export interface OpenArea extends Area {
  db: Database;
  host: HostFolder;
  rules: WithholdingRules;
  snapshot: Snapshot;
  hasReliableTimes: boolean;
  signal: AbortSignal;
}

export function listAreas({ id: schedule, watch, settings }: ScheduleRecord): Area[] {
  return settings.folders.flatMap(({ path: root }) => {
    const area = (top: string, without: string | null, isWatched: boolean): Area => {
      return { schedule, key: JSON.stringify([root, top, without]), root, top, without, isWatched };
    };
    if (watch === null || !contains(root, watch)) return [area('', null, false)];
    const way = relative(root, watch).replaceAll(sep, '/');
    return way === '' ? [area('', null, true)] : [area('', way, false), area(way, null, true)];
  });
}

export function getAreaPath({ root, top }: Area): string {
  return join(root, top);
}

function areaMissing(area: Area): Failure {
  const advice = 'Put it back or reconnect its drive.';
  return new Failure('folder_missing', `The folder ${getAreaPath(area)} is missing or cannot be read. ${advice}`);
}

/** The device's number is left out, because a drive may get another each time it is plugged in. */
async function readIdentity(host: HostFolder, top: string): Promise<string | null> {
  try {
    const stats = (await host.findNonDirectoryParent(top)) === null ? await host.stat(top) : null;
    return stats?.isDirectory() ? `${stats.ino}:${stats.birthtimeMs}` : null;
  } catch {
    return null;
  }
}

/** Fails with `folder_missing` unless the area is there. */
export async function openArea(db: Database, area: Area, signal: AbortSignal): Promise<OpenArea> {
  const folder = new HostFolder(area.root);
  const identity = await readIdentity(folder, area.top);
  if (identity === null) throw areaMissing(area);
  const known = listSnapshots(db, area.schedule, area.key);
  if (!known.some((snapshot) => snapshot.identity === identity)) {
    const names = await folder.list(area.top).catch(() => null);
    if (!names) throw areaMissing(area);
    // A drive that is unplugged can leave an empty mount point.
    if (names.length === 0 && known[0] && listSeenDirectories(db, known[0].id).length > 0) {
      const what = `An empty folder has taken the place of ${getAreaPath(area)}.`;
      throw new Failure('folder_missing', `${what} If its drive is unplugged, reconnect it.`);
    }
  }
  const rules = await WithholdingRules.load(folder, listOverrides(db, area.root));
  const host = await withFastWalk(folder);
  const hasReliableTimes = await host.hasReliableTimes().catch(() => false);
  signal.throwIfAborted();
  const snapshot = selectSnapshot(db, area.schedule, area.key, identity);
  return { ...area, db, host, rules, snapshot, hasReliableTimes, signal };
}

/** Call this before saving what a scan found, because a missing file proves a removal only in the same directory. */
export async function checkAreaPresent(area: OpenArea): Promise<void> {
  if ((await readIdentity(area.host, area.top)) !== area.snapshot.identity) throw areaMissing(area);
  area.signal.throwIfAborted();
}
