import './rules.css';
import { ListChecks } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Rule } from '../../electron/protocol/gate.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { Empty } from '../kit/Empty.tsx';
import { Name } from '../kit/Exact.tsx';
import { count, moment } from '../kit/words.ts';
import { Pane } from '../settings/Pane.tsx';
import { AddRule } from './AddRule.tsx';
import { TryCommand } from './TryCommand.tsx';
import { EFFECT_TONES, EFFECTS, KINDS } from './terms.ts';

function whereOf({ scope, where }: Rule): string {
  return scope === 'everywhere' ? 'Everywhere' : `${scope === 'task' ? 'Task' : 'Project'}: ${visibleLine(where)}`;
}

function RuleRow({ rule, onRevoke }: { rule: Rule; onRevoke(): void }): ReactElement {
  const use = rule.lastUsedAt ? `Used ${count(rule.uses, 'time')}, last ${moment(rule.lastUsedAt)}` : 'Never used';
  return (
    <li className="rule">
      <span className={`tag ${EFFECT_TONES[rule.effect]}`}>{EFFECTS[rule.effect]}</span>
      <div className="grow">
        <span className="muted">{KINDS[rule.kind]}</span> <Name text={rule.pattern} />
        <p className="small muted">{whereOf(rule)}</p>
        <p className="small muted">
          {visibleLine(rule.origin)} · {use}
        </p>
      </div>
      <Button decisive onClick={onRevoke}>
        Revoke
      </Button>
    </li>
  );
}

export function RulesPage(): ReactElement {
  const revision = useOverview(({ revisions }) => revisions.rules);
  const { data: rules, error } = useQuery('rule/list', {}, revision);
  const revoking = useAttempt();
  return (
    <Pane title="Rules">
      <p className="muted">
        A rule answers for you, until you revoke it. Deny wins over ask, and ask over allow. Command rules are a
        convenience, since a command can be written in many ways: the sandbox is the boundary that protects your
        computer.
      </p>
      <Trouble error={revoking.error ?? error} />
      <div className="panel">
        {rules?.length === 0 && (
          <Empty icon={ListChecks} title="No rules yet">
            Choose “Always allow” on an approval, or add one below.
          </Empty>
        )}
        <ul className="plain-list" aria-label="Rules">
          {rules?.map((rule) => (
            <RuleRow
              key={rule.id}
              rule={rule}
              onRevoke={() => revoking.run(() => call('rule/revoke', { id: rule.id }))}
            />
          ))}
        </ul>
      </div>
      <AddRule />
      <TryCommand revision={revision} />
    </Pane>
  );
}
