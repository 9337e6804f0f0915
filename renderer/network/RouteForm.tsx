import { type ReactElement, useState } from 'react';
import * as z from 'zod';
import { plural } from '../../electron/protocol/format.ts';
import type { Route, RouteAuth, SavedRoute } from '../../electron/protocol/network.ts';
import { discardDrafts, useDraft, useFormDraft, useSensitiveDraft } from '../app/drafts.ts';
import { toast } from '../app/Toast.tsx';
import { call } from '../engine/connection.ts';
import { useTasks } from '../engine/store.ts';
import { useMutation } from '../engine/useMutation.ts';
import { useQuery } from '../engine/useQuery.ts';
import { projectOptions } from '../rules/labels.ts';
import { Button } from '../ui/Button.tsx';
import { Callout, ErrorNote } from '../ui/Callout.tsx';
import { SelectField, TextField } from '../ui/Field.tsx';
import { Form } from '../ui/Form.tsx';
import { Spinner } from '../ui/Spinner.tsx';

const USES = { api: 'An API', git: 'A git remote', npm: 'An npm registry', pip: 'A pip index' };
const KINDS: Record<RouteAuth['kind'], string> = {
  bearer: 'Bearer token',
  basic: 'User and password',
  header: 'A named header',
};
const ACCESS = { write: 'Read and write', read: 'Read only' };
const EVERYWHERE = 'everywhere';

type Use = keyof typeof USES;

const DEFAULTS_BY_USE: Record<Use, { example: string; kind: RouteAuth['kind'] }> = {
  api: { example: 'https://api.example.com/v1', kind: 'bearer' },
  git: { example: 'https://git.example.com/team/app.git', kind: 'basic' },
  npm: { example: 'https://packages.example.com/npm', kind: 'bearer' },
  pip: { example: 'https://packages.example.com/python', kind: 'basic' },
};

/** These are the fields apart from the address, the place, the user and the secret. */
const FormValues = z.object({
  use: z.enum(['api', 'git', 'npm', 'pip']),
  kind: z.enum(['bearer', 'basic', 'header']),
  access: z.enum(['write', 'read']),
  name: z.string(),
  header: z.string(),
  npm: z.string(),
  pip: z.string(),
});
type FormValues = z.infer<typeof FormValues>;

const EditedValues = FormValues.partial();

const DEFAULT_VALUES: FormValues = {
  use: 'api',
  kind: 'bearer',
  access: 'write',
  name: '',
  header: '',
  npm: '',
  pip: '',
};

function toFormValues({ auth, readOnly, name, npm, pip }: Route): FormValues {
  return {
    use: npm !== null ? 'npm' : pip !== null ? 'pip' : 'api',
    kind: auth.kind === 'stand-in' ? 'bearer' : auth.kind,
    access: readOnly ? 'read' : 'write',
    name,
    header: auth.kind === 'header' ? auth.header : '',
    npm: npm ?? '',
    pip: pip ?? '',
  };
}

function hasUpstream({ upstream, server }: Route, typed: string): boolean {
  const url = URL.canParse(typed.trim()) ? new URL(typed.trim()) : null;
  return (
    server === null &&
    url !== null &&
    upstream === url.origin.replace(/\.(?=:|$)/, '') + url.pathname.replace(/\/+$/, '')
  );
}

interface Props {
  /** A task whose project is selected at first. */
  task?: string;
  /** The route to edit. If this is absent, the form adds a route. */
  route?: Route;
  onDone(): void;
}

export function RouteForm({ task, route, onDone }: Props): ReactElement {
  const tasks = useTasks();
  const storage = useQuery('secret/describe', {});
  const { data: routes } = useQuery('route/list', {});
  const first = route ? route.project : tasks.find(({ id }) => id === task)?.project;
  const key = `/route/${route?.id ?? 'new'}`;
  const { value: where, set: setWhere } = useDraft(`${key}/where`, first ?? EVERYWHERE);
  const { value: upstream, set: setUpstream } = useSensitiveDraft(`${key}/upstream`, route?.upstream);
  const [secret, setSecret] = useState('');
  const { value: changes, set: change } = useFormDraft(key, EditedValues, {});
  const { busy, error, run } = useMutation();

  // If the typed address already has a route, the form shows that route's values, so that saving changes only the
  // fields that the user edits.
  const sameAddress = route ? [] : (routes?.filter((each) => hasUpstream(each, upstream)) ?? []);
  const existing = route ?? sameAddress.find(({ project }) => (project ?? EVERYWHERE) === where);
  const access = sameAddress.some(({ readOnly }) => readOnly) ? 'read' : 'write';
  const values: FormValues = { ...(existing ? toFormValues(existing) : { ...DEFAULT_VALUES, access }), ...changes };
  const { use, kind } = values;
  // Some services take a token as the user.
  const { value: user, set: setUser } = useSensitiveDraft(
    `${key}/user`,
    existing?.auth.kind === 'basic' ? existing.auth.user : '',
  );
  const field = <K extends keyof FormValues>(
    name: K,
  ): { value: FormValues[K]; onChange(value: FormValues[K]): void } => ({
    value: values[name],
    onChange: (value) => change({ [name]: value }),
  });
  const projects = {
    ...(route?.project && { [route.project]: `Project: ${route.where}` }),
    ...projectOptions(tasks),
  };

  function choose(chosen: Use): void {
    change({ use: chosen, ...(!existing && { kind: DEFAULTS_BY_USE[chosen].kind }) });
  }

  async function save(): Promise<SavedRoute> {
    const member = tasks.find(({ project }) => project === where);
    const stays = route !== undefined && where === (route.project ?? EVERYWHERE);
    if (where !== EVERYWHERE && !member && !stays)
      throw new Error('That project is gone. Choose again where the route holds.');
    const { header, name } = values;
    const auth = {
      bearer: { kind: 'bearer' },
      basic: { kind: 'basic', user },
      header: { kind: 'header', header },
    } as const;
    const client = (manager: 'npm' | 'pip'): string | null | undefined => {
      if (use === manager) return values[manager].trim();
      return changes.use ? null : undefined;
    };
    const shared = {
      upstream,
      auth: auth[kind],
      readOnly: values.access === 'read',
      npm: client('npm'),
      pip: client('pip'),
    };
    if (!route) return call('route/add', { ...shared, secret, task: member?.id });
    const place = stays ? undefined : (member?.id ?? null);
    return call('route/edit', { ...shared, route: route.id, name, secret: secret || undefined, task: place });
  }

  function close(): void {
    discardDrafts(key);
    onDone();
  }

  async function submit(): Promise<void> {
    const { revoked } = await save();
    if (revoked.length > 0) toast(`${plural(revoked.length, 'permission')} for this route ended, so it asks again.`);
    close();
  }

  return (
    <Form className="route-form" aria-label={route ? 'Edit the route' : 'Add a route'} onSubmit={() => run(submit)}>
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
        placeholder={DEFAULTS_BY_USE[use].example}
        hint="The secret goes only to this address and the paths below it."
        value={upstream}
        onChange={setUpstream}
      />
      {route && <TextField className="whole" label="Name" required {...field('name')} />}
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
      <SelectField label="Sent as" options={KINDS} {...field('kind')} />
      <SelectField<keyof typeof ACCESS> label="Access" options={ACCESS} {...field('access')} />
      {kind === 'basic' && <TextField className="whole" label="User" value={user} onChange={setUser} />}
      {kind === 'header' && (
        <TextField className="whole" label="Header" required placeholder="X-Api-Key" {...field('header')} />
      )}
      <TextField
        className="whole"
        label="Secret"
        type="password"
        required={!route}
        placeholder={route && 'Leave it empty to keep the stored one'}
        hint={storage.data?.storage ?? storage.error ?? 'Looking for a keychain…'}
        value={secret}
        onChange={setSecret}
      />
      <div className="whole stack">
        {existing && (
          <Callout>
            {!route && `This changes the route ${existing.name}. `}
            With write access, another address, name, user or header, or for more tasks, a route loses its approvals and
            the rules that allow it.
          </Callout>
        )}
        <ErrorNote error={error} />
        <div className="row">
          <Button variant="primary" type="submit" disabled={busy || !storage.data || !routes}>
            {existing ? 'Save route' : 'Add route'}
          </Button>
          <Button disabled={busy} onClick={close}>
            Cancel
          </Button>
          {busy && <Spinner />}
        </div>
      </div>
    </Form>
  );
}
