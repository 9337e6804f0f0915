import { FileDown } from 'lucide-react';
import type { ReactElement } from 'react';
import { call } from '../engine/connection.ts';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { download } from '../ui/download.ts';

async function save(): Promise<void> {
  const { report = '' } = await call('doctor/run', { report: true });
  download('guesthouse-report.txt', new Blob([report], { type: 'text/plain' }));
}

export function SaveReport(): ReactElement {
  const saving = useMutation();
  return (
    <>
      <div className="row">
        <p className="grow small muted">
          To ask for help, save these checks with recent logs. Keys, chats and the contents of files stay out.
        </p>
        <Button icon={FileDown} disabled={saving.busy} singleClick onClick={() => saving.run(save)}>
          Save a report
        </Button>
      </div>
      <ErrorNote error={saving.error} />
    </>
  );
}
