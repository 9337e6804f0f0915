import type { ReactElement, ReactNode } from 'react';
import { useLossCheck } from '../engine/useLossCheck.ts';
import { ConfirmDialog } from './Dialog.tsx';
import { LossWarning } from './ImpactPreview.tsx';

interface Props {
  title: string;
  /** This is shown below the list of what would be lost. */
  lossNote?: ReactNode;
  onRemove(yes: boolean): Promise<unknown>;
  onClose(): void;
  children: ReactNode;
}

/** Confirms a removal, and asks a second time if the engine answers that work would be lost. */
export function RemoveDialog({ title, lossNote, onRemove, onClose, children }: Props): ReactElement {
  const { loss, attempt } = useLossCheck();
  const answers = { onConfirm: () => attempt(onRemove), onClose };
  if (loss) {
    return (
      <ConfirmDialog key="loss" title="Remove it with its work?" verb="Remove anyway" {...answers}>
        <LossWarning message={loss} />
        {lossNote}
      </ConfirmDialog>
    );
  }
  return (
    <ConfirmDialog title={title} verb="Remove" {...answers}>
      {children}
    </ConfirmDialog>
  );
}
