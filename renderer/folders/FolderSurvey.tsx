import type { ReactElement } from 'react';
import type { SurveyResult } from '../../electron/protocol/changes.ts';
import { formatBytes, plural } from '../../electron/protocol/format.ts';
import type { Params } from '../../electron/protocol/methods.ts';
import { call } from '../engine/connection.ts';
import { type Mutation, useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { ErrorNote, WarningNote } from '../ui/Callout.tsx';
import { Disclosure } from '../ui/Disclosure.tsx';
import { LineForm } from '../ui/LineForm.tsx';
import { Progress } from '../ui/Spinner.tsx';
import { type NextStep, OversizeNote, useKeepOutCount } from './OversizeNote.tsx';
import { WithheldPaths } from './WithheldPaths.tsx';

type Choice = Params<'folder/override'>['choice'];

/** A refusal that the form around the folder already shows. */
export type ShownRefusal = Pick<Mutation, 'error' | 'oversize'>;

export function RefusedNote(): ReactElement {
  return <p className="small bad">This folder is refused, for the reason below.</p>;
}

/** Where a folder that is not connected yet is to go: into a new task with this isolation, or into this task. */
export interface Destination extends Omit<Params<'folder/survey'>, 'path'> {
  next?: NextStep;
  refusal?: ShownRefusal;
}

function describeWithheld({ withheld, more, history }: SurveyResult): string {
  const paths = withheld.length + more;
  const inHistory = `${plural(history.length, 'secret')} in git's history`;
  if (paths === 0) return history.length > 0 ? `Withheld: ${inHistory}.` : 'Nothing is withheld.';
  return `${plural(paths, 'path is', 'paths are')} withheld${history.length > 0 ? `, and ${inHistory}` : ''}.`;
}

/** Shows which of a folder's files are copied and which are withheld, and lets the user override that. */
export function FolderSurvey({ path, destination = {} }: { path: string; destination?: Destination }): ReactElement {
  const { next, refusal, ...target } = destination;
  const query = useQuery('folder/survey', { path, ...target }, useKeepOutCount());
  const { data: survey, error, code, oversize, stale, reload } = query;
  const attempt = useMutation();
  const busy = attempt.busy || stale;

  async function override(entry: string, choice: Choice): Promise<void> {
    await call('folder/override', { path, entry, choice }).finally(reload);
  }

  const keepOut = (
    <>
      <LineForm
        label="Path to keep out"
        placeholder="A path or a pattern, such as docs/private or *.csv"
        verb="Keep out"
        busy={busy}
        onSubmit={(entry, clear) => attempt.run(() => override(entry, 'exclude').then(clear))}
      />
      <ErrorNote error={attempt.error} />
    </>
  );

  if (error && !(oversize && stale)) {
    const isShown = oversize ? oversize.folder === refusal?.oversize?.folder : error === refusal?.error;
    const note = oversize ? <OversizeNote oversize={oversize} next={next} /> : <ErrorNote error={error} />;
    return (
      <>
        {isShown ? <RefusedNote /> : note}
        {code === 'folder_too_large' && keepOut}
      </>
    );
  }
  if (!survey || error) return <Progress>Looking through the folder…</Progress>;

  const withheld = survey.withheld.length + survey.more;
  const going = `${plural(survey.files, 'file')} (${formatBytes(survey.bytes)}) ${survey.files === 1 ? 'goes' : 'go'} in.`;
  return (
    <>
      {survey.warnings.map((warning) => (
        <WarningNote key={warning} warning={warning} />
      ))}
      <Disclosure
        summary={`${going} ${describeWithheld(survey)}`}
        startsOpen={withheld + survey.history.length + survey.overrides.length > 0}
      >
        {(survey.history.length > 0 || survey.withheld.some(({ secret }) => secret)) && (
          <p className="small muted">
            The agent can read a secret that you let in, and what it reads is sent to the model's provider.
          </p>
        )}
        <WithheldPaths
          survey={survey}
          disabled={busy}
          onLetIn={(entry) => attempt.run(() => override(entry, 'include'))}
          onReset={(entry) => attempt.run(() => override(entry, 'default'))}
        />
        {keepOut}
        <p className="small muted">Your choices are remembered for this folder, and hold in every task that uses it.</p>
      </Disclosure>
    </>
  );
}
