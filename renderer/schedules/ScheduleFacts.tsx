import './schedules.css';
import type { ReactElement, ReactNode } from 'react';
import { getAgentLabel } from '../../electron/protocol/agents.ts';
import { EFFORT_LABELS } from '../../electron/protocol/effort.ts';
import { plural } from '../../electron/protocol/format.ts';
import { DEFAULT_ISOLATION, ISOLATIONS } from '../../electron/protocol/isolation.ts';
import { DEFAULT_MODE, MODES } from '../../electron/protocol/modes.ts';
import { describeCeiling, type Schedule, type ScheduleInput, toTaskAgent } from '../../electron/protocol/schedules.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { ACCESS_LABELS } from '../folders/FolderItem.tsx';
import { UntrustedLine } from '../ui/UntrustedText.tsx';
import { describeDestination, describeUnattendedMode } from './wording.ts';

export function Fact({ name, children }: { name: string; children: ReactNode }): ReactElement {
  return (
    <div>
      <dt className="muted">{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

interface Props {
  terms: ScheduleInput & Pick<Schedule, 'ceiling' | 'serverUrl'>;
  /** These facts come first. They give the times. */
  children: ReactNode;
}

/** Lists what the runs of a schedule get and may do. A saved schedule and a proposed one are shown alike. */
export function ScheduleFacts({ terms, children }: Props): ReactElement {
  const { watch, folders, model, effort, limits, mode = DEFAULT_MODE, isolation = DEFAULT_ISOLATION } = terms;
  const agent = toTaskAgent(terms.agent);
  return (
    <dl className="schedule-facts">
      {children}
      {watch && (
        <Fact name="Watches">
          <UntrustedLine text={watch} />
          <p className="small muted">Files that arrive there start a run.</p>
        </Fact>
      )}
      <Fact name="Folders">
        {folders.length === 0 && 'None'}
        {folders.map(({ path, readOnly }) => (
          <p key={path}>
            <UntrustedLine text={path} />{' '}
            <span className="tag muted">{ACCESS_LABELS[readOnly ? 'read' : 'write']}</span>
          </p>
        ))}
      </Fact>
      <Fact name="Mode">
        <span className={MODES[mode].runs.includes('apply') ? 'warn' : undefined}>{MODES[mode].label}</span>
        {terms.planning && ', once you have accepted the plan of each run'}
        <p className="small muted">{describeUnattendedMode(mode, isolation, agent)}</p>
      </Fact>
      <Fact name="Runs in">{ISOLATIONS[isolation].label}</Fact>
      {agent && <Fact name="Agent">{escapeLine(getAgentLabel(agent.name))}</Fact>}
      <Fact name="Model">
        {model ? escapeLine(model) : 'None'}
        {effort && effort !== 'default' && `, with the reasoning effort “${EFFORT_LABELS[effort]}”`}
        <p className="small muted">{describeDestination(model, terms.serverUrl)}</p>
      </Fact>
      <Fact name="Ceiling">
        {describeCeiling(terms.ceiling)}
        {typeof limits?.steps === 'number' && ` It may take ${plural(limits.steps, 'step')}.`}
      </Fact>
    </dl>
  );
}
