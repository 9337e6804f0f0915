import type { Params } from '../../../protocol/methods.ts';
import { serveIsolatedPreview } from '../../network/previews/isolated.ts';
import { type DialGuest, openPreviewListener, type PreviewListener } from '../../network/previews/listener.ts';
import { servePublishedPreview } from '../../network/previews/published.ts';
import { Routes } from '../../network/routes/routes.ts';
import { listTaskRoutes } from '../../network/routes/table.ts';
import type { Engine } from '../engine.ts';
import { waitUntilInEffect } from '../permissions.ts';
import type { Connection } from '../rpc/connection.ts';
import type { Handlers, MethodsOf } from './handler.ts';

interface OpenPreview {
  door: PreviewListener;
  dial: DialGuest;
  close(): void;
}

const publications = new Set<{ connection: Connection; task: string; port: number; url: string; close(): void }>();

/** Opens a listener on the host for a preview that starts at one of the guest's ports. It keeps the sandbox awake, and closes with the client or the task. */
async function openPreview(
  { db, tasks, ownPorts }: Pick<Engine, 'db' | 'tasks' | 'ownPorts'>,
  { task: id, port }: Params<'preview/publish'>,
  connection: Connection,
): Promise<OpenPreview> {
  const { egress, machine } = tasks.get(id);
  const dial: DialGuest = (wanted) => (wanted === port ? egress.ports.dial(port) : egress.ports.dialForPage(wanted));
  (await dial(port)).destroy();
  const door = await openPreviewListener(ownPorts);
  const awake = machine.hold();
  let isOpen = true;
  const close = (): void => {
    if (!isOpen) return;
    isOpen = false;
    stopListening();
    door[Symbol.dispose]();
    awake[Symbol.dispose]();
    for (const each of publications) if (each.close === close) publications.delete(each);
    db.emit({ type: 'previews/updated', task: id });
  };
  const stopListening = db.listen((event) => event.type === 'task/removed' && event.task === id && close());
  connection.onClose(close);
  connection.signal.throwIfAborted();
  return { door, dial, close };
}

export const networkHandlers: Handlers<
  MethodsOf<'network' | 'route' | 'secret' | 'preview'>,
  'db' | 'gate' | 'secrets' | 'tasks' | 'servers' | 'ownPorts'
> = {
  'network/list': ({ task }, { tasks }) => tasks.get(task).egress.listTraffic(),
  'route/list': ({ task }, services) =>
    task ? listTaskRoutes(services.db, services.tasks.get(task).id) : new Routes(services).list(),
  'route/add': (params, services, { caller }) =>
    waitUntilInEffect(services, new Routes(services).add(params, caller.client)),
  'route/edit': (params, services, { caller }) =>
    waitUntilInEffect(services, new Routes(services).edit(params, caller.client)),
  'route/remove': ({ route }, services, { caller }) =>
    waitUntilInEffect(services, new Routes(services).remove(route, caller.client)),
  'secret/describe': async (_params, { secrets }) => ({ storage: await secrets.describe() }),

  'preview/list': ({ task }, { tasks }, connection) => {
    const own = [...publications].filter((each) => each.connection === connection && each.task === task);
    const { listening } = tasks.get(task).egress.ports;
    const ports = new Set([...listening, ...own.map(({ port }) => port)]);
    return [...ports].map((port) => ({
      port,
      url: own.find((each) => each.port === port)?.url ?? null,
      isListening: listening.includes(port),
    }));
  },
  'preview/isolate': async (params, services, connection) => {
    const { door, dial } = await openPreview(services, params, connection);
    return serveIsolatedPreview(door, dial);
  },
  'preview/publish': async (params, services, connection) => {
    const { door, dial, close } = await openPreview(services, params, connection);
    const url = servePublishedPreview(door, params.port, dial);
    publications.add({ ...params, connection, url, close });
    services.db.emit({ type: 'previews/updated', task: params.task });
    return { url };
  },
  'preview/withdraw': ({ task, port }, _services, connection) => {
    for (const each of publications)
      if (each.connection === connection && each.task === task && each.port === port) each.close();
  },
};
