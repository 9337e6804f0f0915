import type { Permission } from '../../electron/protocol/permissions.ts';
import { useNews } from '../engine/useNews.ts';
import { useQuery } from '../engine/useQuery.ts';

/** All permissions, or those of one task. A call that a person has approved is one until it ends. */
export function usePermissions(task?: string): { permissions: Permission[] | undefined; error: string | null } {
  const revision = useNews('permissions/updated') + useNews('task/removed');
  const { data, error } = useQuery('permission/list', { task }, revision);
  return { permissions: data ?? undefined, error };
}
