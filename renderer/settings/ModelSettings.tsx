import { type ReactElement, useState } from 'react';
import { useQuery } from '../engine/useQuery.ts';
import { ModelForm } from '../models/ModelForm.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { SettingsPane } from './SettingsPane.tsx';

export function ModelSettings(): ReactElement {
  const { data, error } = useQuery('model/read', {});
  const [saved, setSaved] = useState(false);
  return (
    <SettingsPane title="Models" about="The model of new tasks, and your keys. A task's own model is under its chat.">
      <ErrorNote error={error} />
      {data && (
        <div className="panel padded" onChange={() => setSaved(false)}>
          <ModelForm current={data.model} onSaved={() => setSaved(true)}>
            <span className="good" role="status">
              {saved && 'Saved.'}
            </span>
          </ModelForm>
        </div>
      )}
    </SettingsPane>
  );
}
