import './files.css';
import { Upload } from 'lucide-react';
import { type ReactElement, useEffect, useState } from 'react';
import { useDropTarget } from '../app/dropTarget.ts';
import { EmptyState } from '../ui/EmptyState.tsx';

export interface DroppedItems {
  files: File[];
  folders: File[];
}

function splitFilesAndFolders({ items }: DataTransfer): DroppedItems {
  const dropped: DroppedItems = { files: [], folders: [] };
  for (const item of items) {
    const file = item.getAsFile();
    if (file) dropped[item.webkitGetAsEntry()?.isDirectory ? 'folders' : 'files'].push(file);
  }
  return dropped;
}

/** Accepts dropped files and folders anywhere in the window. By default, a browser would navigate to them. */
export function DropZone({ onDrop }: { onDrop(dropped: DroppedItems): void }): ReactElement | null {
  const [over, setOver] = useState(false);
  const takesOnlyFolders = useDropTarget(({ addFolders }) => addFolders !== null);

  useEffect(() => {
    const listening = new AbortController();
    const on = (type: 'dragover' | 'dragleave' | 'drop', act: (event: DragEvent, data: DataTransfer) => void): void => {
      const listener = (event: DragEvent): void => {
        if (!event.dataTransfer?.types.includes('Files')) return;
        event.preventDefault();
        if (!document.querySelector('dialog[open]')) act(event, event.dataTransfer);
      };
      window.addEventListener(type, listener, { signal: listening.signal });
    };
    on('dragover', () => setOver(true));
    on('dragleave', ({ relatedTarget }) => setOver(relatedTarget !== null));
    on('drop', (_event, data) => {
      setOver(false);
      onDrop(splitFilesAndFolders(data));
    });
    return () => listening.abort();
  }, [onDrop]);

  if (!over) return null;
  return (
    <div className="drop-zone">
      <EmptyState icon={Upload} title="Drop it here">
        {takesOnlyFolders
          ? 'A folder is added to this form.'
          : 'A file is attached to your message. A folder can be connected.'}
      </EmptyState>
    </div>
  );
}
