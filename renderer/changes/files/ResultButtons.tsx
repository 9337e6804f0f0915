import { Download, ExternalLink } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import {
  findOpenableExtension,
  type SaveOutcome,
  type ShellBridge,
} from '../../../electron/protocol/desktop/bridge.ts';
import { escapeLine } from '../../../electron/protocol/text/hidden-characters.ts';
import { bridge } from '../../engine/transport.ts';
import { useMutation } from '../../engine/useMutation.ts';
import { Button } from '../../ui/Button.tsx';
import { Callout, ErrorNote } from '../../ui/Callout.tsx';
import { Spinner } from '../../ui/Spinner.tsx';
import { downloadResult } from './downloadResult.ts';

function requireDeliveredPath(delivery: SaveOutcome): string {
  if ('problem' in delivery) throw new Error(delivery.problem);
  return delivery.path;
}

/** Buttons that open or save the task's version of a file without applying it. */
export function ResultButtons({ task, name }: { task: string; name: string }): ReactElement {
  const { busy, error, run } = useMutation();
  const [note, setNote] = useState<string | null>(null);
  const buttonProps = { variant: 'quiet', className: 'small', singleClick: true, disabled: busy } as const;
  const desktop = bridge;

  function perform(work: () => Promise<string | null>): void {
    setNote(null);
    run(() => work().then(setNote));
  }

  async function save(shell: ShellBridge): Promise<string | null> {
    const delivery = await shell.saveResult(task, name);
    return delivery && `Saved as ${escapeLine(requireDeliveredPath(delivery))}. Nothing was applied.`;
  }

  async function open(shell: ShellBridge): Promise<string> {
    requireDeliveredPath(await shell.openResult(task, name));
    return 'Opened a temporary, read-only copy. Treat it like any file from a stranger.';
  }

  return (
    <footer className="file-tools stack small">
      <div className="row">
        <span className="clip grow muted">Made in the sandbox</span>
        {busy && <Spinner />}
        {desktop && findOpenableExtension(name) && (
          <Button
            {...buttonProps}
            icon={ExternalLink}
            label="Open this file made in the sandbox"
            singleClick
            onClick={() => perform(() => open(desktop))}
          >
            Open
          </Button>
        )}
        <Button
          {...buttonProps}
          icon={Download}
          singleClick
          onClick={() => perform(() => (desktop ? save(desktop) : downloadResult(task, name).then(() => null)))}
        >
          {desktop ? 'Save a copy…' : 'Download a copy'}
        </Button>
      </div>
      <ErrorNote error={error} />
      {note && <Callout tone="good">{note}</Callout>}
    </footer>
  );
}
