import { Cpu } from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import { getModelName, getProvider } from '../../electron/protocol/models.ts';
import type { SchedulePreview } from '../../electron/protocol/schedules.ts';
import type { TaskAgent } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { toastOnFailure } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { ModelFields, SaveModelButtons } from '../models/ModelForm.tsx';
import { toFormUrl, useModelChoice } from '../models/useModelChoice.ts';
import { Choice } from '../tasks/NewTaskChoices.tsx';
import { Button } from '../ui/Button.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import type { ScheduleDraft } from './draft.ts';
import { describeDestination } from './wording.ts';

interface Props {
  preview: Pick<SchedulePreview, 'model' | 'server' | 'serverUrl'> | null;
  agent: TaskAgent | null;
  onChoose(choice: Pick<ScheduleDraft, 'model' | 'server'>): unknown;
  onClose(): void;
}

export function ScheduleModelDialog({ preview, agent, onChoose, onClose }: Props): ReactElement {
  async function takeSavedModel(): Promise<void> {
    const { model, servers } = await call('model/read', {});
    const server = servers.find(({ provider, isDefault }) => isDefault && provider === getProvider(model));
    await onChoose({ model, server: server?.name ?? null });
    onClose();
  }

  const { model = null, server, serverUrl } = preview ?? {};
  const choice = useModelChoice({
    current: model,
    agent,
    onSaved: () => toastOnFailure(takeSavedModel()),
  });
  // The form starts at the schedule's own server, which need not be that of new tasks.
  // biome-ignore lint/correctness/useExhaustiveDependencies: later changes are the user's
  useEffect(() => {
    if (serverUrl && choice.provider === getProvider(model))
      choice.edit({ server, url: toFormUrl(choice.provider, serverUrl) });
  }, []);
  const footer = (
    <SaveModelButtons choice={choice}>
      <Button onClick={onClose}>Cancel</Button>
    </SaveModelButtons>
  );
  return (
    <Dialog title="Choose a model" wide footer={footer} onClose={onClose}>
      <p className="small muted">New tasks get this model too. Your other schedules keep theirs.</p>
      <ModelFields choice={choice} />
    </Dialog>
  );
}

export function ModelRow({ preview, onChoose }: { preview: SchedulePreview | null; onChoose(): void }): ReactElement {
  const { model, serverUrl = null } = preview ?? {};
  return (
    <Choice icon={Cpu} noun="model" value={model ? escapeLine(getModelName(model)) : null} onChoose={onChoose}>
      {describeDestination(model, serverUrl) ?? 'Runs use a model and a key that are stored in Guesthouse.'}
    </Choice>
  );
}
