import type { Params } from '../../../protocol/methods.ts';
import type { networkMethods } from '../../../protocol/network.ts';
import { type Dial, type Door, openDoor } from '../../network/previews/door.ts';
import { serveIsolated } from '../../network/previews/isolated.ts';
import { servePublished } from '../../network/previews/published.ts';
import { Routes } from '../../network/routes/routes.ts';
import { routesOf } from '../../network/routes/table.ts';
import type { Connection } from '../rpc/connection.ts';
import type { Handlers } from './handler.ts';
import { waitUntilInEffect } from './permissions.ts';

interface OpenPreview {
  door: Door;
  dial: Dial;
  close(): void;
}

const publications = new Set<{ connection: Connection; task: string; port: number; url: string; close(): void }>();

/** A door to a port that listens. It keeps the sandbox awake, and closes with the client or the task. */
async function openPreview({ task: id, port }: Params<'preview/publish'>, connection: Connection): Promise<OpenPreview> {
  const { db, tasks, ownPorts } = connection.engine;
  const { egress, machine } = tasks.get(id);
  const dial: Dial = () => egress.ports.dial(port);
  (await dial()).destroy();
  const door = await openDoor(ownPorts);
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

export const networkHandlers: Handlers<typeof networkMethods> = {
  'route/list': ({ task }, engine) =>
    task ? routesOf(engine.db, engine.tasks.get(task).id) : new Routes(engine).list(),
  'route/add': (params, engine, { caller }) => waitUntilInEffect(engine, new Routes(engine).add(params, caller.client)),
  'route/edit': (params, engine, { caller }) => waitUntilInEffect(engine, new Routes(engine).edit(params, caller.client)),
  'route/remove': ({ route }, engine, { caller }) => waitUntilInEffect(engine, new Routes(engine).remove(route, caller.client)),
  'secret/describe': async (_params, { secrets }) => ({ storage: await secrets.describe() }),

  'preview/list': ({ task }, { tasks }, connection) => {
    const own = [...publications].filter((each) => each.connection === connection && each.task === task);
    const ports = new Set([...tasks.get(task).egress.ports.listening, ...own.map(({ port }) => port)]);
    return [...ports].map((port) => ({ port, url: own.find((each) => each.port === port)?.url ?? null }));
  },
  'preview/isolate': async (params, _engine, connection) => {
    const { door, dial } = await openPreview(params, connection);
    return serveIsolated(door, params.port, dial);
  },
  'preview/publish': async (params, { db }, connection) => {
    const { door, dial, close } = await openPreview(params, connection);
    const url = servePublished(door, params.port, dial);
    publications.add({ ...params, connection, url, close });
    db.emit({ type: 'previews/updated', task: params.task });
    return { url };
  },
  'preview/withdraw': ({ task, port }, _engine, connection) => {
    for (const each of publications)
      if (each.connection === connection && each.task === task && each.port === port) each.close();
  },
};
