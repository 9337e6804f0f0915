import type { Permission } from '../../electron/protocol/permissions.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { type Query, useQuery } from '../engine/useQuery.ts';

/**
 * Loads all permissions, or those of one task. A call that the user has approved counts as a permission until it ends.
 */
export function usePermissions(task?: string): Query<Permission[]> {
  const revision = useEventCount('permissions/updated') + useEventCount('task/removed');
  return useQuery('permission/list', { task }, revision);
}
