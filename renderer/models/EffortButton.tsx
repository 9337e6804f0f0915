import '../settings/settings.css';
import './models.css';
import { Brain, Check } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { EFFORT_LABELS, Effort, type EffortChoice } from '../../electron/protocol/effort.ts';
import type { Task } from '../../electron/protocol/task.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';

interface Props {
  choice: EffortChoice;
  onChoose(choice: EffortChoice): Promise<unknown>;
}

function EffortDialog({ choice, usual, onChoose, onClose }: Props & { usual: Effort; onClose(): void }): ReactElement {
  const { error, run } = useMutation();
  return (
    <Dialog title="How much should the model reason?" onClose={onClose}>
      <p className="small muted">
        More reasoning helps with hard work, but takes longer and costs more. A model that lacks a level uses a near
        one, or its own default.
      </p>
      <div>
        {(['default', ...Effort.options] as const).map((each) => (
          <button
            key={each}
            type="button"
            className="mode effort row"
            aria-pressed={each === choice}
            data-initial={each === choice || undefined}
            onClick={(event) => event.detail < 2 && run(() => onChoose(each).then(onClose))}
          >
            <span className="grow">
              {each === 'default' ? `As for all tasks: ${EFFORT_LABELS[usual]}` : EFFORT_LABELS[each]}
            </span>
            {each === choice && <Check className="accent" />}
          </button>
        ))}
      </div>
      <ErrorNote error={error} />
    </Dialog>
  );
}

/** Shows one task's reasoning effort, and lets the user choose it. */
export function EffortButton({ choice, onChoose }: Props): ReactElement {
  const [open, setOpen] = useState(false);
  const revision = useOverview(({ revisions }) => revisions.model);
  const usual = useQuery('model/effort', {}, revision).data?.level ?? 'auto';
  const level = choice === 'default' ? usual : choice;
  return (
    <>
      <Button
        variant="quiet"
        icon={Brain}
        label={`Reasoning effort: ${EFFORT_LABELS[level]}`}
        onClick={() => setOpen(true)}
      >
        {level !== 'auto' && <span className="effort-level">{EFFORT_LABELS[level]}</span>}
      </Button>
      {open && <EffortDialog choice={choice} usual={usual} onChoose={onChoose} onClose={() => setOpen(false)} />}
    </>
  );
}

export function TaskEffortButton({ task: { id, effort } }: { task: Task }): ReactElement {
  return (
    <EffortButton
      choice={effort.isDefault ? 'default' : effort.level}
      onChoose={(chosen) => call('model/effort', { task: id, effort: chosen })}
    />
  );
}
