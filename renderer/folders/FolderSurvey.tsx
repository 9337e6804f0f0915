import { type ReactElement, useState } from 'react';
import type { Params } from '../../electron/protocol/methods.ts';
import { call } from '../engine/connection.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Callout, Trouble } from '../kit/Callout.tsx';
import { Confirm } from '../kit/Dialog.tsx';
import { Disclosure } from '../kit/Disclosure.tsx';
import { Name } from '../kit/Exact.tsx';
import { LineForm } from '../kit/LineForm.tsx';
import { Progress } from '../kit/Spinner.tsx';
import { count, size } from '../kit/words.ts';
import { type Entry, Exceptions, isSecret } from './Exceptions.tsx';

type Choice = Params<'folder/override'>['choice'];

/** What of a folder goes into a copy and what is withheld, with the means to change that. */
export function FolderSurvey({ path }: { path: string }): ReactElement {
  const [revision, setRevision] = useState(0);
  const { data: survey, error, code, stale } = useQuery('folder/survey', { path }, revision);
  const [warning, setWarning] = useState<Entry | null>(null);
  const attempt = useAttempt();
  const busy = attempt.busy || stale;

  async function override(entry: string, choice: Choice): Promise<void> {
    await call('folder/override', { path, entry, choice }).finally(() => setRevision((last) => last + 1));
  }

  function letIn(entry: Entry): void {
    // A secret inside a withheld folder stays withheld, so only the entry's own reason matters.
    if (isSecret(entry)) setWarning(entry);
    else attempt.run(() => override(entry.path, 'include'));
  }

  const keepOut = (
    <>
      <LineForm
        label="Path to keep out"
        placeholder="A file or folder inside this one, such as docs/private"
        verb="Keep out"
        busy={busy}
        onSubmit={(entry, clear) => attempt.run(() => override(entry, 'exclude').then(clear))}
      />
      <Trouble error={attempt.error} />
    </>
  );

  if (error) {
    return (
      <>
        <Trouble error={error} />
        {code === 'folder_too_large' && keepOut}
      </>
    );
  }
  if (!survey) return <Progress>Looking through the folder…</Progress>;

  const withheld = survey.withheld.length + survey.more;
  const going = `${count(survey.files, 'file')} (${size(survey.bytes)}) ${survey.files === 1 ? 'goes' : 'go'} in.`;
  return (
    <>
      <Disclosure
        summary={`${going} ${withheld === 0 ? 'Nothing is' : count(withheld, 'path is', 'paths are')} withheld.`}
        startsOpen={withheld + survey.overrides.length > 0}
      >
        <Exceptions
          survey={survey}
          disabled={busy}
          onLetIn={letIn}
          onReset={(entry) => attempt.run(() => override(entry, 'default'))}
        />
        {keepOut}
        <p className="small muted">Your choices are remembered for this folder, and hold in every task that uses it.</p>
      </Disclosure>
      {warning && (
        <Confirm
          title="Let a likely secret in?"
          verb="Let it in"
          onConfirm={() => override(warning.path, 'include')}
          onClose={() => setWarning(null)}
        >
          <Callout tone="warn">
            <Name text={warning.path} /> may hold passwords or keys. The agent will be able to read it, and what the
            agent reads is sent to the model's provider. That cannot be taken back.
          </Callout>
          <p>This holds in every task that uses this folder, until you reset it.</p>
        </Confirm>
      )}
    </>
  );
}
