import './folders.css';
import { FolderLock, FolderOpen } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import type { Folder } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { ErrorNote } from '../ui/Callout.tsx';
import { Segmented } from '../ui/Field.tsx';
import { type Destination, FolderSurvey, RefusedNote } from './FolderSurvey.tsx';

/** A folder that is not connected yet, and so has no name in a sandbox. */
export type UnconnectedFolder = Omit<Folder, 'name'>;

export const ACCESS_LABELS = { write: 'Read-write', read: 'Read-only' };

export function baseName(path: string): string {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}

export function AccessToggle({
  readOnly,
  onChange,
}: {
  readOnly: boolean;
  onChange(readOnly: boolean): void;
}): ReactElement {
  return (
    <Segmented
      label="Access"
      value={readOnly ? 'read' : 'write'}
      options={ACCESS_LABELS}
      onChange={(access) => onChange(access === 'read')}
    />
  );
}

interface Props {
  folder: UnconnectedFolder & { name?: string };
  /** Why the folder cannot be connected, for a problem that its survey would not report. */
  problem?: string | null;
  destination?: Destination;
  controls: ReactNode;
  children?: ReactNode;
}

/** Shows a folder in a list, with a summary of what goes into the sandbox. */
export function FolderItem({ folder, problem, destination, controls, children }: Props): ReactElement {
  const name = escapeLine(folder.name ?? baseName(folder.path));
  const Icon = folder.readOnly ? FolderLock : FolderOpen;
  const note = destination?.refusal?.error?.includes(folder.path) ? (
    <RefusedNote />
  ) : (
    <ErrorNote error={problem ?? null} />
  );
  return (
    <li className="folder-item stack" aria-label={name}>
      <div className="row">
        <Icon className="accent" />
        <div className="grow">
          <strong>{name}</strong>
          <p className="small muted">{escapeLine(folder.path)}</p>
        </div>
        {controls}
      </div>
      <div className="folder-detail stack">
        {problem ? note : <FolderSurvey path={folder.path} destination={destination} />}
        {children}
      </div>
    </li>
  );
}
