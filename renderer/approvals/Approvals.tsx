import './approvals.css';
import type { ReactElement } from 'react';
import type { Action } from '../../electron/protocol/gate.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { gistOf, STATES, termsOf } from '../actions/describe.ts';
import { useOverview } from '../engine/store.ts';
import { bridge } from '../engine/transport.ts';
import { Capped } from '../kit/Capped.tsx';
import { Card } from './Card.tsx';

const DECIDERS: Record<string, string> = { app: 'in the app', browser: 'in the browser', cli: 'from the command line' };

const THIS_CLIENT = bridge ? 'app' : 'browser';

function decisionOn(action: Action): string {
  const wasRefused = action.state === 'rejected' || action.state === 'denied' || action.state === 'cancelled';
  const decision = [wasRefused ? STATES[action.state].words : 'Approved', DECIDERS[action.decidedBy ?? '']];
  return `${decision.filter(Boolean).join(' ')}: ${visibleLine(gistOf(action)) || termsOf(action).verb}`;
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
            <Capped items={approvals} step={30}>
              {(shown) => shown.map((action) => <Card key={action.id} action={action} />)}
            </Capped>
          </div>
        </div>
      )}
      {decided && decided.decidedBy !== THIS_CLIENT && (
        <p className="last-decision clip small muted" role="status">
          {decisionOn(decided)}
        </p>
      )}
    </section>
  );
}
