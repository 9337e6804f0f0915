import './approvals.css';
import type { ReactElement } from 'react';
import { useShallow } from 'zustand/react/shallow';
import type { Action } from '../../electron/protocol/gate.ts';
import { useOverview } from '../engine/store.ts';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { ApprovalCard } from './ApprovalCard.tsx';

/** One task's pending approvals, in order of arrival. The card for its changes comes last, since no work waits for it. */
export function useApprovals(task: string): Action[] {
  return useOverview(
    useShallow(({ approvals }) =>
      approvals
        .filter((action) => action.task === task)
        .sort((a, b) => Number(a.kind === 'apply') - Number(b.kind === 'apply')),
    ),
  );
}

export function ApprovalCards({ approvals }: { approvals: readonly Action[] }): ReactElement {
  return (
    <div className="stack">
      <ShowMoreList items={approvals} step={30}>
        {(shown) => shown.map((action) => <ApprovalCard key={action.id} action={action} />)}
      </ShowMoreList>
    </div>
  );
}
