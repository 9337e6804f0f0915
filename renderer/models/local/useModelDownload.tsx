import { type ReactElement, useState } from 'react';
import { failedWith } from '../../../electron/protocol/failure.ts';
import { call } from '../../engine/connection.ts';
import { ConfirmDialog } from '../../ui/Dialog.tsx';

/**
 * Starts the download of a model. The caller must render `question`, the dialog that asks for confirmation when the
 * model seems too large for this computer's memory.
 */
export function useModelDownload(onStarted: (name: string) => void): {
  download(source: string): Promise<void>;
  question: ReactElement | null;
} {
  const [warning, setWarning] = useState<{ source: string; why: string } | null>(null);

  const start = (source: string, force: boolean): Promise<void> =>
    call('local/download', { source, force }).then(({ name }) => onStarted(name));

  async function download(source: string): Promise<void> {
    await start(source, false).catch((error: unknown) => {
      if (!failedWith(error, 'memory_too_small')) throw error;
      setWarning({ source, why: error.message });
    });
  }

  const question = warning && (
    <ConfirmDialog
      title="This model may be too large"
      verb="Download anyway"
      variant="primary"
      onConfirm={() => start(warning.source, true)}
      onClose={() => setWarning(null)}
    >
      <p>{warning.why}</p>
    </ConfirmDialog>
  );
  return { download, question };
}
