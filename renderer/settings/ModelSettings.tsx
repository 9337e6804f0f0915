import { type ReactElement, useState } from 'react';
import { useQuery } from '../engine/useQuery.ts';
import { Trouble } from '../kit/Callout.tsx';
import { ModelForm } from '../models/ModelForm.tsx';
import { Pane } from './Pane.tsx';

export function ModelSettings(): ReactElement {
  const { data, error } = useQuery('model/read', {});
  const [saved, setSaved] = useState(false);
  return (
    <Pane title="Models" about="The model of new tasks, and your keys. A task's own model is under its chat.">
      <Trouble error={error} />
      {data && (
        <div className="panel padded" onChange={() => setSaved(false)}>
          <ModelForm current={data.model} onSaved={() => setSaved(true)}>
            <span className="good" role="status">
              {saved && 'Saved.'}
            </span>
          </ModelForm>
        </div>
      )}
    </Pane>
  );
}
