import { type ComponentProps, type ReactElement, useState } from 'react';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { toast } from '../app/Toast.tsx';
import { bridge } from '../engine/transport.ts';
import { Button } from '../ui/Button.tsx';
import { FolderBrowser } from './FolderBrowser.tsx';

interface Props extends Omit<ComponentProps<typeof Button>, 'onClick'> {
  /** The folder at which the picker starts in a browser. */
  start: string | null;
  onPick(path: string): void;
}

/** A button that asks for a folder, with the system's picker in the desktop app and `FolderBrowser` in a browser. */
export function PickFolderButton({ start, onPick, ...button }: Props): ReactElement {
  const [browsing, setBrowsing] = useState(false);

  function pick(): void {
    if (!bridge) setBrowsing(true);
    bridge?.pickFolder().then(
      (path) => path && onPick(path),
      (error: unknown) => toast(getErrorMessage(error)),
    );
  }

  return (
    <>
      <Button {...button} singleClick onClick={pick} />
      {browsing && <FolderBrowser start={start} onChoose={onPick} onClose={() => setBrowsing(false)} />}
    </>
  );
}
