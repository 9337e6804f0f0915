import type { ReactElement } from 'react';
import { Button } from '../kit/Button.tsx';
import { Dialog } from '../kit/Dialog.tsx';
import { ModelFields, SaveModel } from '../models/ModelForm.tsx';
import { useModelChoice } from '../models/useModelChoice.ts';

interface Props {
  current: string | null;
  /** A task that should switch to the model too. The choice always applies to new tasks. */
  task?: string;
  onClose(): void;
}

export function ModelDialog({ current, task, onClose }: Props): ReactElement {
  const choice = useModelChoice({ current, task, onSaved: onClose });
  const footer = (
    <SaveModel choice={choice}>
      <Button onClick={onClose}>Cancel</Button>
    </SaveModel>
  );
  return (
    <Dialog title="Choose a model" wide footer={footer} onClose={onClose}>
      <ModelFields choice={choice} />
    </Dialog>
  );
}
