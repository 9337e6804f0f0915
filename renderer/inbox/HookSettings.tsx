import './inbox.css';
import type { ReactElement } from 'react';
import { failedWith } from '../../electron/protocol/failure.ts';
import { plural } from '../../electron/protocol/format.ts';
import { HOOK_DISCLOSURE, HOOK_SECONDS, type HookStatus, isHookFailing } from '../../electron/protocol/hook.ts';
import { escapeHidden, escapeProse } from '../../electron/protocol/text/hidden-characters.ts';
import { useSensitiveDraft } from '../app/drafts.ts';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { SettingsPane } from '../settings/SettingsPane.tsx';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';
import { formatDateTime } from '../ui/format.ts';

/** A failure of the command is shown with the hook's last runs, and so is not repeated as an error. */
async function testHook(): Promise<void> {
  await call('hook/test', {}).catch((error: unknown) => {
    if (!failedWith(error, 'hook_failed')) throw error;
  });
}

function HookForm({ saved }: { saved: string | null }): ReactElement {
  const draft = useSensitiveDraft('/hook', saved ?? '');
  const { busy, error, run } = useMutation();

  async function save(): Promise<void> {
    await call('hook/set', { command: draft.value });
    draft.markSent();
  }

  return (
    <Form className="panel padded stack" aria-label="Hook" onSubmit={() => run(save)}>
      <TextField
        label="Command"
        placeholder="~/hooks/send-to-phone"
        hint={`One line for the system's shell. It runs outside every sandbox, with your rights and without your model keys, for ${HOOK_SECONDS} seconds at most.`}
        value={draft.value}
        onChange={draft.set}
      />
      <ErrorNote error={error} />
      <div className="row">
        <Button type="submit" variant="primary" disabled={busy || !draft.isEdited || !draft.value.trim()}>
          Save
        </Button>
        <Button disabled={busy || saved === null || draft.isEdited} onClick={() => run(testHook)}>
          Send a test event
        </Button>
        <Button disabled={busy || saved === null} onClick={() => run(() => call('hook/remove', {}))}>
          Remove
        </Button>
        {draft.isEdited && <p className="small muted">Not saved yet.</p>}
      </div>
    </Form>
  );
}

function LastRuns({ status }: { status: HookStatus }): ReactElement {
  const { command, queued, lastSuccessAt, lastFailure } = status;
  const isFailing = isHookFailing(status);
  if (command === null) return <Callout>There is no hook, so nothing is run.</Callout>;
  return (
    <div className="stack">
      {!lastSuccessAt && !lastFailure && <Callout>It has not run yet.</Callout>}
      {lastSuccessAt && !isFailing && (
        <Callout tone="good">It last ran on {formatDateTime(lastSuccessAt)}, and succeeded.</Callout>
      )}
      {lastFailure && (
        <Callout tone={isFailing ? 'bad' : 'muted'}>
          <p>
            It last failed on {formatDateTime(lastFailure.at)}, for “{escapeProse(lastFailure.about)}”. An event is not
            sent twice.
          </p>
          <p className="hook-output">{escapeHidden(lastFailure.message)}</p>
        </Callout>
      )}
      {queued > 0 && <Callout>{plural(queued, 'event is', 'events are')} queued for it.</Callout>}
    </div>
  );
}

export function HookSettings(): ReactElement {
  const { data, error } = useQuery('hook/read', {}, useEventCount('hook/updated'));
  return (
    <SettingsPane
      title="Hook"
      about="Guesthouse can run a command of yours for whatever comes into the inbox, for example to send it to your phone. It does so with no window open too."
    >
      {data && <HookForm saved={data.command} />}
      {data && <LastRuns status={data} />}
      <ErrorNote error={error} />
      <section className="stack" aria-label="What it is given">
        <h3>What it is given</h3>
        <p className="muted">
          The facts come as JSON on standard input, and never in its arguments or variables. {HOOK_DISCLOSURE}
        </p>
      </section>
    </SettingsPane>
  );
}
