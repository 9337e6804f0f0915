import { FolderInput } from 'lucide-react';
import type { ReactElement } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { baseName } from '../folders/FolderItem.tsx';
import { PickFolderButton } from '../folders/PickFolderButton.tsx';
import { getWatchedFolder, isWatching, isWithin, type ScheduleDraft } from './draft.ts';

interface Props {
  draft: ScheduleDraft;
  onChange(change: Partial<ScheduleDraft>): void;
}

/** Chooses the folder whose new files start a run. */
export function WatchField({ draft, onChange }: Props): ReactElement {
  const { timing, folders, alsoWatches } = draft;
  const watched = getWatchedFolder(draft);

  /** A run must see the watched folder, so one that lies outside the schedule's folders is added to them. */
  function watch(path: string): void {
    const isConnected = folders.some((folder) => isWithin(path, folder.path));
    onChange({ watch: path, folders: isConnected ? folders : [...folders, { path, readOnly: false }] });
  }

  return (
    <>
      {timing.repeat !== 'arrival' && (
        <label className="row">
          <input type="checkbox" checked={alsoWatches} onChange={() => onChange({ alsoWatches: !alsoWatches })} />
          Also when files arrive in a folder
        </label>
      )}
      {isWatching(draft) && (
        <div className="watched-folder row">
          <FolderInput className={watched ? 'accent' : 'muted'} />
          <div className="grow">
            <strong>{watched ? escapeLine(baseName(watched)) : 'No folder to watch yet'}</strong>
            {watched && <p className="small muted">{escapeLine(watched)}</p>}
            <p className="small muted">A run starts once the new files there have stopped changing.</p>
          </div>
          <PickFolderButton
            aria-label={`${watched ? 'Change' : 'Choose'} the folder to watch`}
            start={watched ?? null}
            onPick={watch}
          >
            {watched ? 'Change…' : 'Choose…'}
          </PickFolderButton>
        </div>
      )}
    </>
  );
}
