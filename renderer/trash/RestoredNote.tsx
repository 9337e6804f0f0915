import type { ReactElement } from 'react';
import { plural } from '../../electron/protocol/format.ts';
import type { TrashRestoreResult } from '../../electron/protocol/trash.ts';
import { showTask } from '../app/view.ts';
import { OutcomeNote } from '../changes/OutcomeNote.tsx';
import { Button } from '../ui/Button.tsx';

function describeRestored({ kind, restored }: TrashRestoreResult): string {
  if (kind === 'folder') return 'The folder is connected again, with its changes.';
  const changes = `${plural(restored.length, 'change')} in the task's copy`;
  return `Restored ${kind === 'rewind' ? `the chat, and ${changes}` : changes}. Your folder has not changed.`;
}

export function RestoredNote({ result }: { result: TrashRestoreResult }): ReactElement {
  return (
    <OutcomeNote outcome={{ summary: describeRestored(result), held: result.held, heldStatus: 'not restored' }}>
      <Button className="small" singleClick onClick={() => showTask(result.task)}>
        Open the task
      </Button>
    </OutcomeNote>
  );
}
