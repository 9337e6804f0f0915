import { type FormEvent, type ReactElement, useState } from 'react';
import type { RouteAuth } from '../../electron/protocol/network.ts';
import { call } from '../engine/connection.ts';
import { useOverview } from '../engine/store.ts';
import { useAttempt } from '../engine/useAttempt.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../kit/Button.tsx';
import { Trouble } from '../kit/Callout.tsx';
import { SelectField, TextField } from '../kit/Field.tsx';
import { Spinner } from '../kit/Spinner.tsx';
import { folderNames } from '../kit/words.ts';

const USES = { api: 'An API', git: 'A git remote', npm: 'An npm registry', pip: 'A pip index' };
const KINDS: Record<RouteAuth['kind'], string> = {
  bearer: 'Bearer token',
  basic: 'User and password',
  header: 'A named header',
};
const ACCESS = { write: 'Read and write', read: 'Read only' };
const EVERYWHERE = 'everywhere';

type Use = keyof typeof USES;

const USUAL: Record<Use, { example: string; kind: RouteAuth['kind'] }> = {
  api: { example: 'https://api.example.com/v1', kind: 'bearer' },
  git: { example: 'https://git.example.com/team/app.git', kind: 'basic' },
  npm: { example: 'https://packages.example.com/npm', kind: 'bearer' },
  pip: { example: 'https://packages.example.com/python', kind: 'basic' },
};

/** `task` chooses the project that is offered first. */
export function AddRoute({ task, onDone }: { task?: string; onDone(): void }): ReactElement {
  const tasks = useOverview((overview) => overview.tasks);
  const storage = useQuery('secret/describe', {});
  const [use, setUse] = useState<Use>('api');
  const [kind, setKind] = useState<RouteAuth['kind']>('bearer');
  const [access, setAccess] = useState<keyof typeof ACCESS>('write');
  const [where, setWhere] = useState(tasks.find(({ id }) => id === task)?.project ?? EVERYWHERE);
  const [texts, setTexts] = useState({ upstream: '', user: '', header: '', npm: '', pip: '', secret: '' });
  const { busy, error, run } = useAttempt();

  const field = (name: keyof typeof texts): { value: string; onChange(value: string): void } => ({
    value: texts[name],
    onChange: (value) => setTexts((last) => ({ ...last, [name]: value })),
  });
  const projects = Object.fromEntries(tasks.map((each) => [each.project, `Project: ${folderNames(each)}`]));

  function choose(chosen: Use): void {
    setUse(chosen);
    setKind(USUAL[chosen].kind);
  }

  function submit(event: FormEvent): void {
    event.preventDefault();
    run(async () => {
      const member = tasks.find(({ project }) => project === where);
      if (where !== EVERYWHERE && !member) throw new Error('That project is gone. Choose again where the route holds.');
      const { upstream, secret, user, header } = texts;
      await call('route/add', {
        upstream,
        secret,
        auth: {
          bearer: { kind: 'bearer' as const },
          basic: { kind: 'basic' as const, user },
          header: { kind: 'header' as const, header },
        }[kind],
        task: member?.id,
        readOnly: access === 'read',
        ...((use === 'npm' || use === 'pip') && { [use]: texts[use].trim() }),
      });
      onDone();
    });
  }

  return (
    <form className="route-form" aria-label="Add a route" onSubmit={submit}>
      <SelectField label="For" value={use} options={USES} onChange={choose} />
      <SelectField
        label="Where"
        value={where}
        options={{ [EVERYWHERE]: 'Everywhere', ...projects }}
        onChange={setWhere}
      />
      <TextField
        className="whole"
        label="Address"
        required
        autoFocus
        placeholder={USUAL[use].example}
        hint="The secret goes only to this address and the paths below it."
        {...field('upstream')}
      />
      {use === 'npm' && (
        <TextField
          className="whole"
          label="Scope"
          placeholder="@company"
          hint="Leave it empty to get every package from there."
          {...field('npm')}
        />
      )}
      {use === 'pip' && (
        <TextField
          className="whole"
          label="Index path"
          placeholder="simple"
          hint="Below the address, which must also cover the packages' files."
          {...field('pip')}
        />
      )}
      <SelectField label="Sent as" value={kind} options={KINDS} onChange={setKind} />
      <SelectField<keyof typeof ACCESS> label="Access" value={access} options={ACCESS} onChange={setAccess} />
      {kind === 'basic' && <TextField className="whole" label="User" {...field('user')} />}
      {kind === 'header' && (
        <TextField className="whole" label="Header" required placeholder="X-Api-Key" {...field('header')} />
      )}
      <TextField
        className="whole"
        label="Secret"
        type="password"
        required
        hint={storage.data?.storage ?? storage.error ?? 'Looking for a keychain…'}
        {...field('secret')}
      />
      <div className="whole stack">
        <Trouble error={error} />
        <div className="row">
          <Button look="primary" type="submit" disabled={busy || !storage.data}>
            Add route
          </Button>
          <Button disabled={busy} onClick={onDone}>
            Cancel
          </Button>
          {busy && <Spinner />}
        </div>
      </div>
    </form>
  );
}
