import { FolderOpen, FolderPlus, X } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Isolation } from '../../electron/protocol/task.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { useView } from '../app/view.ts';
import { Button } from '../ui/Button.tsx';
import { AccessToggle, baseName, FolderItem, type UnconnectedFolder } from './FolderItem.tsx';
import type { ShownRefusal } from './FolderSurvey.tsx';
import { PickFolderButton } from './PickFolderButton.tsx';

function updateNewFolders(change: (folders: UnconnectedFolder[]) => UnconnectedFolder[]): void {
  useView.setState(({ newFolders }) => ({ newFolders: change(newFolders) }));
}

export function withFolder(all: UnconnectedFolder[], path: string): UnconnectedFolder[] {
  return all.some((folder) => folder.path === path) ? all : [...all, { path, readOnly: false }];
}

export function addNewFolder(path: string): void {
  updateNewFolders((all) => withFolder(all, path));
}

/** Warns if a folder lies inside another. This is only an early hint; the engine compares real paths on creation. */
function findNestingProblem({ path }: UnconnectedFolder, all: UnconnectedFolder[]): string | null {
  const outer = all.find((other) => ['/', '\\'].some((separator) => path.startsWith(other.path + separator)));
  return outer ? `This lies inside ${escapeLine(outer.path)}. Connect only one of them.` : null;
}

interface RowsProps {
  folders: UnconnectedFolder[];
  isolation: Isolation;
  /** This says what the agent sees while no folder is chosen. */
  emptyHint: string;
  refusal?: ShownRefusal;
  onChange(change: (folders: UnconnectedFolder[]) => UnconnectedFolder[]): void;
}

/** The rows of a form in which the user chooses the folders of a task that does not exist yet. */
export function FolderRows({ folders, isolation, emptyHint, refusal, onChange }: RowsProps): ReactElement {
  const last = folders.at(-1);
  return (
    <>
      {folders.map((folder) => (
        <FolderItem
          key={folder.path}
          folder={folder}
          problem={findNestingProblem(folder, folders)}
          destination={{ isolation, refusal }}
          controls={
            <>
              <AccessToggle
                readOnly={folder.readOnly}
                onChange={(readOnly) =>
                  onChange((all) => all.map((one) => (one === folder ? { ...one, readOnly } : one)))
                }
              />
              <Button
                variant="quiet"
                icon={X}
                label={`Remove ${escapeLine(baseName(folder.path))}`}
                singleClick
                onClick={() => onChange((all) => all.filter((one) => one !== folder))}
              />
            </>
          }
        />
      ))}
      <li className="row">
        {last ? <FolderPlus className="muted" /> : <FolderOpen className="muted" />}
        <div className="grow">
          {!last && <strong>No folder yet</strong>}
          <p className="small muted">{last ? 'The agent sees nothing else on your computer.' : emptyHint}</p>
        </div>
        <PickFolderButton
          aria-label={last ? 'Add folder' : 'Choose folder'}
          start={last?.path ?? null}
          onPick={(path) => onChange((all) => withFolder(all, path))}
        >
          {last ? 'Add folder…' : 'Choose…'}
        </PickFolderButton>
      </li>
    </>
  );
}

export function NewTaskFolders(props: Pick<RowsProps, 'isolation' | 'refusal'>): ReactElement {
  return (
    <FolderRows
      folders={useView((view) => view.newFolders)}
      {...props}
      emptyHint="Without one, the agent sees only the files that you attach."
      onChange={updateNewFolders}
    />
  );
}
