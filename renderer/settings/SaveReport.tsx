import { FileDown } from 'lucide-react';
import type { ReactElement } from 'react';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { download } from '../kit/download.ts';

async function save(): Promise<void> {
  const { report = '' } = await call('doctor/run', { report: true });
  download('guesthouse-report.txt', new Blob([report], { type: 'text/plain' }));
}

export function SaveReport(): ReactElement {
  const saving = useAttempt();
  return (
    <>
      <div className="row">
        <p className="grow small muted">
          To ask for help, save these checks with recent logs. Keys, chats and the contents of files stay out.
        </p>
        <Button icon={FileDown} disabled={saving.busy} onClick={() => saving.run(save)}>
          Save a report
        </Button>
      </div>
      <Trouble error={saving.error} />
    </>
  );
}
