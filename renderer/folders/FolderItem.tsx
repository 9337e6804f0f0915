import './folders.css';
import { FolderLock, FolderOpen } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import type { Folder } from '../../electron/protocol/task.ts';
import { visibleLine } from '../../electron/protocol/visible.ts';
import { Trouble } from '../kit/Callout.tsx';
import { Segmented } from '../kit/Field.tsx';
import { FolderSurvey } from './FolderSurvey.tsx';

/** A folder that is not connected yet, and so has no name in a sandbox. */
export type Candidate = Omit<Folder, 'name'>;

export const ACCESS = { write: 'Read-write', read: 'Read-only' };

export function lastName(path: string): string {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}

export function Access({ readOnly, onChange }: { readOnly: boolean; onChange(readOnly: boolean): void }): ReactElement {
  return (
    <Segmented
      label="Access"
      value={readOnly ? 'read' : 'write'}
      options={ACCESS}
      onChange={(access) => onChange(access === 'read')}
    />
  );
}

interface Props {
  folder: Candidate & { name?: string };
  /** Why the folder cannot be connected, for a problem that its survey would not report. */
  problem?: string | null;
  controls: ReactNode;
  children?: ReactNode;
}

/** Shows a folder in a list, with a summary of what goes into the sandbox. */
export function FolderItem({ folder, problem, controls, children }: Props): ReactElement {
  const name = visibleLine(folder.name ?? lastName(folder.path));
  const Icon = folder.readOnly ? FolderLock : FolderOpen;
  return (
    <li className="folder-item stack" aria-label={name}>
      <div className="row">
        <Icon className="accent" />
        <div className="grow">
          <strong>{name}</strong>
          <p className="small muted">{visibleLine(folder.path)}</p>
        </div>
        {controls}
      </div>
      <div className="folder-detail stack">
        {problem ? <Trouble error={problem} /> : <FolderSurvey path={folder.path} />}
        {children}
      </div>
    </li>
  );
}
