import './files.css';
import { Download, File as FileIcon } from 'lucide-react';
import { createContext, type ReactElement, useContext } from 'react';
import { formatBytes } from '../../electron/protocol/format.ts';
import type { TaskFile } from '../../electron/protocol/task-files.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { downloadParts } from '../ui/download.ts';

/** The attachments and result files of the conversation that is shown. */
export const TaskFilesContext = createContext<readonly TaskFile[]>([]);

/** Shows the pictures that the model received with a message or an action. */
export function ModelPictures({ owner }: { owner: string }): ReactElement {
  const { data } = useQuery('picture/list', { owner });
  return (
    <>
      {data?.map((source, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: they never change
        <img key={index} className="picture" src={source} alt="What the model was shown" />
      ))}
    </>
  );
}

function ResultFile({ task, file }: { task: string; file: TaskFile }): ReactElement {
  const { busy, error, run } = useMutation();
  const name = escapeLine(file.name);
  const save = (): Promise<void> =>
    downloadParts(file.name, (offset) => call('file/read', { task, id: file.id, offset }));
  return (
    <>
      <div className="offered row">
        <FileIcon className="accent" />
        <div className="grow">
          <strong className="exact">{name}</strong>
          <p className="small muted">{formatBytes(file.size)}, made in the sandbox</p>
        </div>
        <Button icon={Download} aria-label={`Save ${name}`} disabled={busy} singleClick onClick={() => run(save)}>
          Save…
        </Button>
      </div>
      <ErrorNote error={error} />
    </>
  );
}

/** Shows the files attached to a message, or the result file that an action offers. `owner` is that item's id. */
export function TaskFiles({ task, owner }: { task: string; owner: string }): ReactElement | null {
  const files = useContext(TaskFilesContext).filter((file) => file.owner === owner);
  const [first] = files;
  if (!first) return null;
  if (first.from === 'agent') return <ResultFile task={task} file={first} />;
  return (
    <div className="attached stack">
      <ModelPictures owner={owner} />
      <ul className="plain-list chips" aria-label="Attached">
        {files.map((file) => (
          <li key={file.id} className="chip">
            <FileIcon className="muted" />
            <span className="clip">{escapeLine(file.name)}</span>
            <span className="muted">{formatBytes(file.size)}</span>
          </li>
        ))}
      </ul>
    </div>
  );
}
