import { ListChecks } from 'lucide-react';
import type { ReactElement } from 'react';
import { AGENT_RULES_CAUTION } from '../../electron/protocol/agent-cautions.ts';
import { useOverview } from '../engine/store.ts';
import { SettingsPane } from '../settings/SettingsPane.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { EmptyState } from '../ui/EmptyState.tsx';
import { AddRule } from './AddRule.tsx';
import { PermissionList } from './PermissionList.tsx';
import { TryCommand } from './TryCommand.tsx';
import { usePermissions } from './usePermissions.ts';

export function RulesPage(): ReactElement {
  const revision = useOverview(({ revisions }) => revisions.rules);
  const { data: permissions, error } = usePermissions();
  return (
    <SettingsPane title="Rules and permissions">
      <p className="muted">
        All that you have allowed or refused, by a rule or with one click. Revoking ends it at once. Deny wins over ask,
        and ask over allow. Command rules are a convenience, since a command can be written in many ways: the sandbox is
        the boundary that protects your computer.
      </p>
      <p className="small muted">{AGENT_RULES_CAUTION}</p>
      <ErrorNote error={error} />
      <div className="panel">
        {permissions?.length === 0 && (
          <EmptyState icon={ListChecks} title="No rules yet">
            Choose “Always allow” on an approval, or add one below.
          </EmptyState>
        )}
        <PermissionList label="Rules and permissions" permissions={permissions ?? []} />
      </div>
      <AddRule />
      <TryCommand revision={revision} />
    </SettingsPane>
  );
}
