import './network.css';
import { KeyRound, Plus } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { listRouteTraits, type Route } from '../../electron/protocol/network.ts';
import { escapeLine } from '../../electron/protocol/text/hidden-characters.ts';
import { call } from '../engine/connection.ts';
import { useEventCount } from '../engine/useEventCount.ts';
import { useQuery } from '../engine/useQuery.ts';
import { Button } from '../ui/Button.tsx';
import { ErrorNote } from '../ui/Callout.tsx';
import { ConfirmDialog } from '../ui/Dialog.tsx';
import { capitalise } from '../ui/format.ts';
import { RouteForm } from './RouteForm.tsx';

function RouteRow({ route, onEdit, onRemove }: { route: Route; onEdit(): void; onRemove(): void }): ReactElement {
  return (
    <li className="row">
      <KeyRound className="muted" />
      <div className="grow">
        <code>{route.upstream}</code>
        <p className="small muted">
          {escapeLine(capitalise(listRouteTraits(route).join(', ')))} ·{' '}
          {escapeLine(route.project ? `Project: ${route.where}` : capitalise(route.where))}
        </p>
        <p className="small muted">
          Named {route.name}. In the sandbox: <code>{route.address}</code>
        </p>
      </div>
      {route.server === null && (
        <>
          <Button aria-label={`Edit ${route.name}`} onClick={onEdit}>
            Edit
          </Button>
          <Button aria-label={`Remove ${route.name}`} onClick={onRemove}>
            Remove
          </Button>
        </>
      )}
    </li>
  );
}

/** Lists and edits credential routes: those that apply to `task`, or all of them if no task is given. */
export function CredentialRoutes({ task }: { task?: string }): ReactElement {
  const { data: routes, error } = useQuery('route/list', { task }, useEventCount('routes/updated'));
  const [form, setForm] = useState<{ route?: Route } | null>(null);
  const [removing, setRemoving] = useState<Route | null>(null);
  return (
    <section className="stack" aria-label="Credential routes">
      <h3>Credential routes</h3>
      <p className="muted">
        A route lets the agent use a token or password at one address without holding it. Each task asks you before its
        first use. From then on it can do there whatever the secret allows.
      </p>
      {routes && routes.length > 0 && (
        <ul className="traffic">
          {routes.map((route) => (
            <RouteRow
              key={route.id}
              route={route}
              onEdit={() => setForm({ route })}
              onRemove={() => setRemoving(route)}
            />
          ))}
        </ul>
      )}
      <ErrorNote error={error} />
      {form ? (
        <RouteForm key={form.route?.id} task={task} route={form.route} onDone={() => setForm(null)} />
      ) : (
        <div>
          <Button icon={Plus} onClick={() => setForm({})}>
            Add a route
          </Button>
        </div>
      )}
      {removing && (
        <ConfirmDialog
          title="Remove this route?"
          verb="Remove"
          onConfirm={() => call('route/remove', { route: removing.id })}
          onClose={() => setRemoving(null)}
        >
          <p>
            Its secret is forgotten, and running tasks can no longer use it at <code>{removing.upstream}</code>.
          </p>
        </ConfirmDialog>
      )}
    </section>
  );
}
