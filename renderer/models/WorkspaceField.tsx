import type { ReactElement } from 'react';
import { TextField } from '../ui/Field.tsx';

export function WorkspaceField({ value, onChange }: { value: string; onChange(id: string): void }): ReactElement {
  return (
    <TextField
      label="Workspace id"
      placeholder="None"
      hint="Only for a key that belongs to no single workspace. The Claude Console lists the ids under Settings, Workspaces."
      value={value}
      onChange={(id) => onChange(id.trim())}
    />
  );
}
