import type { ReactElement } from 'react';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { ModelFields, SaveModelButtons } from '../models/ModelForm.tsx';
import { useModelChoice } from '../models/useModelChoice.ts';
import { Button } from '../ui/Button.tsx';
import { Dialog } from '../ui/Dialog.tsx';

interface Props {
  current: string | null;
  /** A task that should switch to the model too. The choice always applies to new tasks. */
  task?: string;
  /** The agent that must be able to use the model. */
  agent: TaskAgent | null;
  onClose(): void;
}

export function ModelDialog({ current, task, agent, onClose }: Props): ReactElement {
  const choice = useModelChoice({ current, task, agent, onSaved: onClose });
  const footer = (
    <SaveModelButtons choice={choice}>
      <Button onClick={onClose}>Cancel</Button>
    </SaveModelButtons>
  );
  return (
    <Dialog title="Choose a model" wide footer={footer} onClose={onClose}>
      <ModelFields choice={choice} />
    </Dialog>
  );
}
