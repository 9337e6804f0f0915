import type { ReactElement } from 'react';
import { expandEdits } from '../../electron/protocol/edit-arguments.ts';
import { type Action, isUnasked } from '../../electron/protocol/gate.ts';
import { hasFullAccess } from '../../electron/protocol/isolation.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { Diff } from '../changes/diff/Diff.tsx';
import { useOverview } from '../engine/store.ts';
import { ProposalDetails } from '../schedules/ProposalDetails.tsx';
import { Callout } from '../ui/Callout.tsx';
import { ScrollBox } from '../ui/CodeBox.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { KeyValueList } from './KeyValueList.tsx';

/** The diff preview of an edit replaces these arguments. All other arguments are shown beside the preview. */
const PREVIEWED_ARGUMENT = /^(content|old_text|new_text|edit \d+ \w+)$/;

/** Returns the resolved target of the action's path if it is not where the path appears to lead, or else null. */
function findUnexpectedTarget({ target, arguments: args }: Action, task: Task | undefined): string | null {
  // The browser names a file by its `url`.
  const path = args.path ?? String(args.url).replace(/^file:\/\//, '');
  const folder = task?.folders[0]?.name;
  const usual = `/work/${folder}/${String(path).replace(/^\.\//, '')}`;
  // With full access, the target is a host path below the task's sandbox root, which is named "room" on disk.
  const isInSandboxRoot = task && hasFullAccess(task.isolation) && target?.endsWith(`/tasks/${task.id}/room${usual}`);
  return target === path || target === usual || isInSandboxRoot ? null : target;
}

/** Lists of hosts are shown as plain text. For a page's hosts, `host` and `port` only repeat the first of them. */
function getShownArguments(action: Action): Record<string, unknown> {
  const { kind, arguments: args } = action;
  if (kind !== 'network') return expandEdits(action);
  if (Array.isArray(args.hosts)) return { command: args.command, hosts: args.hosts.join('  ') };
  return Array.isArray(args.packageSources) ? { ...args, packageSources: args.packageSources.join('\n') } : args;
}

export function ActionArguments({ action }: { action: Action }): ReactElement {
  const target = useOverview(({ tasks }) =>
    findUnexpectedTarget(
      action,
      tasks.find(({ id }) => id === action.task),
    ),
  );
  const isAgentsWord = useOverview(({ tasks }) => tasks.some(({ id, agent }) => id === action.task && agent !== null));
  if (action.kind === 'schedule') return <ProposalDetails action={action} />;
  const { preview } = action;
  const entries = Object.entries(getShownArguments(action)).filter(
    ([key]) => !preview || !PREVIEWED_ARGUMENT.test(key),
  );
  return (
    <>
      <KeyValueList values={Object.fromEntries(entries)} />
      {target && (
        <Callout tone="warn">
          In the sandbox, this path leads to <UntrustedLine text={target} />
        </Callout>
      )}
      {preview && (
        <>
          <ScrollBox label={isUnasked(action) ? 'Reported edit' : 'Proposed edit'}>
            <Diff hunks={preview} />
          </ScrollBox>
          <Disclosure summary={isAgentsWord ? 'As the agent gave it' : 'Exact arguments'}>
            <KeyValueList
              values={Object.fromEntries(
                Object.entries(expandEdits(action)).filter(([key]) => PREVIEWED_ARGUMENT.test(key)),
              )}
            />
          </Disclosure>
        </>
      )}
    </>
  );
}
