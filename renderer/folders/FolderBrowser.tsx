import { ArrowUp, Folder } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { Dialog } from '../ui/Dialog.tsx';
import { TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';
import { ShowMoreList } from '../ui/ShowMoreList.tsx';

interface Props {
  start: string | null;
  onChoose(path: string): void;
  onClose(): void;
}

/** A folder picker for browsers. A browser's own picker never reveals a path, so the engine lists the folders. */
export function FolderBrowser({ start, onChoose, onClose }: Props): ReactElement {
  const [path, setPath] = useState(start ?? undefined);
  const [typed, setTyped] = useState<string | null>(null);
  const { data: listing, error, stale, reload } = useQuery('folder/browse', { path });
  const choosing = useMutation();
  const [chosen, setChosen] = useState<string | null>(null);
  const shown = typed ?? path ?? listing?.path ?? '';
  // An error is about one path, so it is shown only while the field has that path.
  const listError = !stale && typed === null ? error : null;
  const problem = (chosen === shown ? choosing.error : null) ?? listError;

  function go(to: string): void {
    setPath(to || undefined);
    setTyped(null);
    setChosen(null);
    reload();
  }

  async function choose(): Promise<void> {
    setChosen(shown);
    onChoose((await call('folder/browse', { path: shown })).path);
    onClose();
  }

  const footer = (
    <>
      <Button onClick={onClose}>Cancel</Button>
      <Button variant="primary" disabled={!shown || choosing.busy} onClick={() => choosing.run(choose)}>
        Use this folder
      </Button>
    </>
  );
  return (
    <Dialog title="Choose a folder" footer={footer} onClose={onClose}>
      <Form className="form-row" onSubmit={() => go(shown)}>
        <TextField className="grow" label="Path" data-initial value={shown} onChange={setTyped} />
        <Button type="submit">Go</Button>
        <Button
          icon={ArrowUp}
          label="Up one folder"
          disabled={!listing?.parent}
          onClick={() => go(listing?.parent ?? '')}
        />
      </Form>
      <ErrorNote error={problem} />
      <div key={listing?.path} className="panel folder-list">
        {listing?.folders.length === 0 && <p className="empty muted">There are no folders inside this one.</p>}
        <ShowMoreList items={listing?.folders ?? []} step={300}>
          {(folders) =>
            folders.map((folder) => (
              <button
                key={folder.path}
                type="button"
                className="nav-link"
                // The second click of a double click would land on a folder inside this one.
                onClick={(event) => event.detail < 2 && go(folder.path)}
              >
                <Folder />
                <span className="clip">{escapeLine(folder.name)}</span>
              </button>
            ))
          }
        </ShowMoreList>
      </div>
    </Dialog>
  );
}
