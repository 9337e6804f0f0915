import './approvals.css';
import type { ReactElement } from 'react';
import type { Action } from '../../electron/protocol/gate.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { ACTION_STATES, getActionLabels, summariseAction } from '../actions/describe.ts';
import { showInbox } from '../app/view.ts';
import { useOverview } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { Button } from '../ui/Button.tsx';
import { ApprovalCards, useApprovals } from './ApprovalCards.tsx';
import { UnsentCardText } from './UnsentCardText.tsx';

const DECIDERS: Record<string, string> = { app: 'in the app', browser: 'in the browser', cli: 'from the command line' };

const THIS_CLIENT = bridge ? 'app' : 'browser';

function describeDecision(action: Action): string {
  const wasRefused = action.state === 'rejected' || action.state === 'denied' || action.state === 'cancelled';
  const decision = [wasRefused ? ACTION_STATES[action.state].words : 'Approved', DECIDERS[action.decidedBy ?? '']];
  return `${decision.filter(Boolean).join(' ')}: ${escapeLine(summariseAction(action)) || getActionLabels(action).verb}`;
}

/** Lists the open task's pending approvals. Nothing in this panel ever takes the focus by itself. */
export function Approvals({ task }: { task: string }): ReactElement {
  const approvals = useApprovals(task);
  const elsewhere = useOverview((overview) => overview.approvals.length) - approvals.length;
  const decided = useOverview((overview) => overview.decided);
  return (
    <section className="approvals" aria-label="Approvals">
      <header className="bar">
        <h2>Approvals</h2>
        <span role="status" className={approvals.length > 0 ? 'tag accent' : 'small muted'}>
          {approvals.length > 0 ? `${approvals.length} waiting` : 'None'}
        </span>
        {elsewhere > 0 && (
          <Button variant="quiet" className="elsewhere small" title="Show the inbox" onClick={() => showInbox()}>
            {elsewhere} in other tasks
          </Button>
        )}
      </header>
      {approvals.length > 0 && (
        <div className="cards">
          <ApprovalCards approvals={approvals} />
        </div>
      )}
      <UnsentCardText task={task} approvals={approvals} />
      {decided?.task === task && decided.decidedBy !== THIS_CLIENT && (
        <p className="last-decision clip small muted" role="status">
          {describeDecision(decided)}
        </p>
      )}
    </section>
  );
}
