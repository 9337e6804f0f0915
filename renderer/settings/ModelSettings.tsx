import type { ReactElement } from 'react';
import { ModelForm } from '../models/ModelForm.tsx';
import { SettingsPane } from './SettingsPane.tsx';

export function ModelSettings(): ReactElement {
  return (
    <SettingsPane title="Models" about="The model of new tasks, and your keys. A task's own model is under its chat.">
      <ModelForm />
    </SettingsPane>
  );
}
