import type { ReactElement } from 'react';
import { SettingsPane } from '../settings/SettingsPane.tsx';
import { MemoryEditor } from './MemoryEditor.tsx';
import { SavedPrompts } from './SavedPrompts.tsx';

export function InstructionsPage(): ReactElement {
  return (
    <SettingsPane title="Instructions" about="What you would otherwise tell the agent again and again.">
      <section className="panel padded stack" aria-label="Instructions for all projects">
        <h3>For all projects</h3>
        <MemoryEditor
          label="Your instructions"
          placeholder="Answer in Spanish. Write dates as 2027-01-31."
          hint="Each task's agent is given these, as are Guesthouse's own subagents, so they reach your model's provider. They cannot change what needs your approval."
        />
      </section>
      <SavedPrompts />
    </SettingsPane>
  );
}
