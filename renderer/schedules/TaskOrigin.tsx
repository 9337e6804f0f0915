import type { ReactElement } from 'react';
import { hasFullAccess } from '../../electron/protocol/isolation.ts';
import { useOverview, useTask } from '../engine/store.ts';
import { useQuery } from '../engine/useQuery.ts';
import { RuleLines } from './RuleLines.tsx';

/** Says what a schedule takes from the task that it repeats, and what it cannot take. */
export function TaskOrigin({ id }: { id: string }): ReactElement {
  const task = useTask(id);
  const revision = useOverview(({ revisions }) => revisions.rules);
  const rules = (useQuery('rule/list', {}, revision).data ?? []).filter(
    (rule) => rule.task === id || rule.schedule === task?.schedule?.id,
  );
  return (
    <div className="panel padded stack">
      <p className="muted">
        This is the task's first request, with its settings. Runs do not get your later messages or attachments, so add
        to the request whatever else they should know.
        {hasFullAccess(task?.isolation) && ' A schedule cannot have full access.'}
        {task?.agent?.subscription && ' A schedule cannot use a subscription, so it needs a model.'}
        {rules.length > 0 && " The task's own rules will hold for every run:"}
      </p>
      {rules.length > 0 && <RuleLines rules={rules} />}
    </div>
  );
}
