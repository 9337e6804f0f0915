import './approvals.css';
import type { ReactElement } from 'react';
import type { Action } from '../../electron/protocol/gate.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { ACTION_STATES, getActionLabels, summariseAction } from '../actions/describe.ts';
import { useOverview } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';
import { ApprovalCard } from './ApprovalCard.tsx';

const DECIDERS: Record<string, string> = { app: 'in the app', browser: 'in the browser', cli: 'from the command line' };

const THIS_CLIENT = bridge ? 'app' : 'browser';

function describeDecision(action: Action): string {
  const wasRefused = action.state === 'rejected' || action.state === 'denied' || action.state === 'cancelled';
  const decision = [wasRefused ? ACTION_STATES[action.state].words : 'Approved', DECIDERS[action.decidedBy ?? '']];
  return `${decision.filter(Boolean).join(' ')}: ${escapeLine(summariseAction(action)) || getActionLabels(action).verb}`;
}

/** Lists the pending approvals of all tasks. Nothing in this panel ever takes the focus by itself. */
export function Approvals(): ReactElement {
  const approvals = useOverview((overview) => overview.approvals);
  const decided = useOverview((overview) => overview.decided);
  return (
    <section className="approvals" aria-label="Approvals">
      <header className="bar">
        <h2>Approvals</h2>
        <span role="status" className={approvals.length > 0 ? 'tag accent' : 'small muted'}>
          {approvals.length > 0 ? `${approvals.length} waiting` : 'Nothing is waiting for you'}
        </span>
      </header>
      {approvals.length > 0 && (
        <div className="cards">
          <div className="stack">
            <ShowMoreList items={approvals} step={30}>
              {(shown) => shown.map((action) => <ApprovalCard key={action.id} action={action} />)}
            </ShowMoreList>
          </div>
        </div>
      )}
      {decided && decided.decidedBy !== THIS_CLIENT && (
        <p className="last-decision clip small muted" role="status">
          {describeDecision(decided)}
        </p>
      )}
    </section>
  );
}
