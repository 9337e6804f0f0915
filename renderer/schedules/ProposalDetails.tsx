import type { ReactElement } from 'react';
import type { Action } from '../../electron/protocol/gate.ts';
import { getScheduleProposal } from '../../electron/protocol/schedule-proposal.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { CodeBox } from '../ui/CodeBox.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { RuleLines } from './RuleLines.tsx';
import { Fact, ScheduleFacts } from './ScheduleFacts.tsx';

/** Shows all that is saved if the user approves a schedule that the agent has proposed. */
export function ProposalDetails({ action }: { action: Action }): ReactElement {
  const proposal = getScheduleProposal(action);
  const { name, prompt, when, cron, rules } = proposal;
  return (
    <div className="stack">
      <strong>{escapeLine(name)}</strong>
      <CodeBox label="Request of each run" text={prompt} />
      <ScheduleFacts terms={proposal}>
        {cron && (
          <Fact name="When">
            <p>{escapeLine(when ?? '')}</p>
            <UntrustedLine className="muted" text={cron} />
          </Fact>
        )}
      </ScheduleFacts>
      {rules.length > 0 && (
        <dl className="schedule-facts">
          <Fact name="Rules">
            <RuleLines rules={rules} />
          </Fact>
        </dl>
      )}
    </div>
  );
}
