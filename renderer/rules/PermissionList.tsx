import './rules.css';
import type { ReactElement } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { Rule } from '../../electron/protocol/gate.ts';
import { PERMISSION_KIND_LABELS, type Permission } from '../../electron/protocol/permissions.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { capitalise, formatDateTime } from '../ui/format.ts';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { EFFECT_LABELS, EFFECT_TONES } from './labels.ts';

function describeScope({ scope, where }: Permission): string {
  if (scope === 'schedule') return capitalise(escapeLine(where));
  return scope === 'everywhere' ? 'Everywhere' : `${scope === 'task' ? 'Task' : 'Project'}: ${escapeLine(where)}`;
}

function describeUsage({ uses, lastUsedAt }: Rule): string {
  return lastUsedAt ? `Used ${plural(uses, 'time')}, last ${formatDateTime(lastUsedAt)}` : 'Never used';
}

interface RowProps {
  permission: Permission;
  rule: Rule | undefined;
  onRevoke(): void;
}

function Row({ permission, rule, onRevoke }: RowProps): ReactElement {
  const { effect, kind, target, source, origin, inForce, note } = permission;
  return (
    <li className="rule">
      <span className={`tag ${inForce ? EFFECT_TONES[effect] : 'muted'}`}>{EFFECT_LABELS[effect]}</span>
      <div className="grow">
        <span className="muted">{PERMISSION_KIND_LABELS[kind]}</span> <UntrustedLine text={target} />
        <p className="small muted">{describeScope(permission)}</p>
        <p className="small muted">
          {escapeLine(origin)}
          {rule && ` · ${describeUsage(rule)}`}
        </p>
        {note && <p className={`small ${inForce && !rule ? 'muted' : 'warn'}`}>{escapeLine(note)}</p>}
      </div>
      <Button singleClick onClick={onRevoke}>
        {source === 'card' && effect === 'deny' ? 'Take back' : 'Revoke'}
      </Button>
    </li>
  );
}

async function revoke({ id }: Permission): Promise<void> {
  const [other] = (await call('permission/revoke', { id })).remaining;
  if (other) toast(`Revoked. ${escapeLine(other.target)} is still allowed by another entry (${describeScope(other)}).`);
}

/** Lists permissions of every source (rules, approvals, modes and servers), each with a button that revokes it. */
export function PermissionList({ permissions, label }: { permissions: Permission[]; label: string }): ReactElement {
  const revision = useOverview(({ revisions }) => revisions.rules);
  const rules = new Map(useQuery('rule/list', {}, revision).data?.map((rule) => [rule.id, rule]));
  const { error, run } = useMutation();
  return (
    <>
      <ErrorNote error={error} />
      <ul className="plain-list" aria-label={label}>
        {permissions.map((each) => (
          <Row key={each.id} permission={each} rule={rules.get(each.id)} onRevoke={() => run(() => revoke(each))} />
        ))}
      </ul>
    </>
  );
}
