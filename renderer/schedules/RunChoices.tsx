import { Gauge } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { DEFAULT_ISOLATION, ISOLATIONS } from '../../electron/protocol/isolation.ts';
import { MODES } from '../../electron/protocol/modes.ts';
import type { SchedulePreview } from '../../electron/protocol/schedules.ts';
import { toTaskAgent } from '../../electron/protocol/schedules.ts';
import { AgentDialog } from '../agents/AgentDialog.tsx';
import { findObstacle } from '../agents/findObstacle.ts';
import { ObstacleNote } from '../agents/ObstacleNote.tsx';
import { useAgents } from '../agents/useAgents.ts';
import { PlanToggle } from '../chat/composer/PlanToggle.tsx';
import { IsolationDialog } from '../isolation/IsolationDialog.tsx';
import { ISOLATION_ICONS } from '../isolation/icons.ts';
import { EffortButton } from '../models/EffortButton.tsx';
import { ModeDialog } from '../settings/ModeDialog.tsx';
import { AgentChoice, Choice } from '../tasks/NewTaskChoices.tsx';
import { WarningNote } from '../ui/Callout.tsx';
import type { ScheduleDraft } from './draft.ts';
import { ModelRow, ScheduleModelDialog } from './ScheduleModel.tsx';
import { describeObstacle, describeUnattendedMode } from './wording.ts';

interface Props {
  draft: ScheduleDraft;
  preview: SchedulePreview | null;
  onChange(change: Partial<ScheduleDraft>): void;
}

/** Chooses the mode, the model, the agent and the isolation of a schedule's runs. */
export function RunChoices({ draft, preview, onChange }: Props): ReactElement {
  const { mode, isolation, planning, effort } = draft;
  const agent = toTaskAgent(draft.agent);
  const [dialog, setDialog] = useState<'agent' | 'model' | 'mode' | 'isolation' | null>(null);
  const mismatch = findObstacle({ agent, model: preview?.model ?? null, isolation, planning }, useAgents().data);
  const close = (): void => setDialog(null);
  return (
    <>
      <ul className="plain-list panel choices">
        <Choice icon={Gauge} noun="mode" value={MODES[mode].label} onChoose={() => setDialog('mode')}>
          {planning && 'Each run first waits until you have accepted its plan. After that: '}
          {describeUnattendedMode(mode, isolation, agent)}
        </Choice>
        <ModelRow preview={preview} onChoose={() => setDialog('model')} />
        <AgentChoice agent={agent} isUnattended onChoose={() => setDialog('agent')} />
        <Choice
          icon={ISOLATION_ICONS[isolation]}
          noun="isolation"
          value={ISOLATIONS[isolation].label}
          onChoose={() => setDialog('isolation')}
        >
          {ISOLATIONS[isolation].summary}
        </Choice>
      </ul>
      <div className="row">
        {(!agent || planning) && <PlanToggle planning={planning} onChange={(on) => onChange({ planning: on })} />}
        {!agent && <EffortButton choice={effort} onChoose={async (chosen) => onChange({ effort: chosen })} />}
      </div>
      {mismatch ? (
        <ObstacleNote
          obstacle={mismatch}
          nextSteps={{
            agent: () => setDialog('agent'),
            isolation: () => onChange({ isolation: DEFAULT_ISOLATION }),
            model: () => setDialog('model'),
            planning: () => onChange({ planning: false }),
          }}
        />
      ) : (
        <WarningNote warning={preview?.obstacle && describeObstacle(preview.obstacle)} />
      )}
      {dialog === 'agent' && (
        <AgentDialog
          current={agent}
          isUnattended
          onChoose={(chosen) => onChange({ agent: chosen?.name ?? null })}
          onClose={close}
        />
      )}
      {dialog === 'model' && (
        <ScheduleModelDialog preview={preview} agent={agent} onChoose={onChange} onClose={close} />
      )}
      {dialog === 'mode' && (
        <ModeDialog
          current={mode}
          isolation={isolation}
          agent={agent}
          onChoose={async (chosen) => onChange({ mode: chosen })}
          onClose={close}
        />
      )}
      {dialog === 'isolation' && (
        <IsolationDialog
          current={isolation}
          agent={agent}
          isUnattended
          folders={draft.folders}
          subject={(chosen) => onChange({ isolation: chosen })}
          onClose={close}
        />
      )}
    </>
  );
}
