import type { ReactElement } from 'react';
import { TextField } from '../ui/Field.tsx';

interface Props {
  value: string;
  onChange(id: string): void;
  onBlur?(): void;
}

export function WorkspaceField({ value, onChange, onBlur }: Props): ReactElement {
  return (
    <TextField
      label="Workspace id (optional)"
      hint="Only a key that belongs to no single workspace needs it."
      value={value}
      onChange={(id) => onChange(id.trim())}
      onBlur={onBlur}
    />
  );
}
