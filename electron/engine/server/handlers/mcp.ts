import { Failure } from '../../../protocol/failure.ts';
import type { Result } from '../../../protocol/methods.ts';
import { parseMcpConfig, selectConfigEntries } from '../../agent/tools/mcp/config-file.ts';
import { outlineServer, toStoredDefinition } from '../../agent/tools/mcp/definition.ts';
import { findMcpConfigs } from '../../agent/tools/mcp/find-configs.ts';
import { whileAbortable } from '../../base/abort.ts';
import { listTaskFolders } from '../../store/tables/copies.ts';
import { waitUntilInEffect } from '../permissions.ts';
import type { Connection } from '../rpc/connection.ts';
import type { Handlers, MethodsOf } from './handler.ts';

/** The open calls of each outside agent, by the ids that it gave them. */
const callsByConnection = new WeakMap<Connection, Map<string, AbortController>>();

export const mcpHandlers: Handlers<MethodsOf<'mcp' | 'outside'>, 'db' | 'servers' | 'tasks'> = {
  'mcp/list': async ({ task }, { servers: { registry } }) => {
    await registry.upgradeOldCommands();
    return (task ? registry.listForTask(task) : registry.all()).map((server) => registry.view(server, task));
  },
  'mcp/add': async ({ name, definition, choices, task, replace = false }, services, { caller }) => {
    const server = { name, stored: toStoredDefinition(definition, [], choices), enabled: true };
    const saving = services.servers.registry.save([server], task, replace, caller.client);
    return (await waitUntilInEffect(services, saving))[0] as Result<'mcp/add'>;
  },
  'mcp/inspect': ({ name, definition, choices }) => outlineServer(name, toStoredDefinition(definition, [], choices)),
  'mcp/secrets': ({ id, choices, withdraw = [] }, services, { caller }) =>
    waitUntilInEffect(services, services.servers.registry.chooseSecretHandling(id, choices, withdraw, caller.client)),
  'mcp/preview': ({ text, values, choices }) =>
    parseMcpConfig(text, values, choices).map(({ stored: _stored, enabled: _enabled, ...candidate }) => candidate),
  'mcp/import': async ({ text, names, values, choices, task, replace = false }, services, { caller }) => {
    const entries = selectConfigEntries(parseMcpConfig(text, values, choices), names);
    const saved = await waitUntilInEffect(
      services,
      services.servers.registry.save(entries, task, replace, caller.client),
    );
    return saved.map((each, index) => ({ ...each, warnings: entries[index]?.warnings ?? [] }));
  },
  'mcp/found': async ({ task }, { db, tasks, servers }) => {
    const oldestFirst = (task ? [tasks.get(task)] : tasks.all()).reverse();
    const byProject = new Map(oldestFirst.map((each) => [each.view().project, each.id]));
    const found = [...byProject.values()].flatMap((id) => {
      const known = servers.registry.listForTask(id).map(({ name }) => name);
      return listTaskFolders(db, id).map(async ({ path }) =>
        (await findMcpConfigs(path, known)).map((file) => ({ task: id, ...file })),
      );
    });
    return (await Promise.all(found)).flat();
  },
  'mcp/enable': async ({ id, enabled }, services, { caller }) => {
    const { registry } = services.servers;
    await waitUntilInEffect(services, registry.setEnabled(id, enabled, caller.client));
    return registry.view(registry.get(id));
  },
  'mcp/test': async ({ id, task: wanted }, services, { signal }) => {
    const { servers, tasks } = services;
    const server = servers.registry.get(id);
    if (server.remote) {
      await servers.test(null, server, null, signal);
      return servers.registry.view(servers.registry.get(id));
    }
    const task = (wanted ? [tasks.get(wanted)] : tasks.all()).find((each) =>
      servers.registry.listForTask(each.id).some((had) => had.id === id),
    );
    if (!task)
      throw new Failure('usage', `${server.name} runs in the sandbox of a task that has it. Make one, then test it.`);
    using _awake = task.machine.hold();
    await servers.test(task.id, server, await task.openToolContext('all', signal), signal);
    return servers.registry.view(servers.registry.get(id), task.id);
  },
  'mcp/remove': async ({ id }, services, { caller }) => ({
    revoked: await waitUntilInEffect(services, services.servers.registry.remove(id, caller.client)),
  }),
  'mcp/startSignIn': ({ id, options = {} }, { servers }, { caller, signal }) =>
    servers.signIns.start(id, options, caller.client, signal),
  'mcp/awaitSignIn': ({ signIn }, { servers }) => servers.signIns.wait(signIn),
  'mcp/returnToSignIn': ({ signIn, address }, { servers }) => servers.signIns.returnFrom(signIn, address),
  'mcp/cancelSignIn': ({ signIn }, { servers }) => servers.signIns.cancel(signIn),
  'mcp/signOut': ({ id }, { servers }, { caller }) => servers.signIns.signOut(id, caller.client),

  'outside/describe': ({ task }, { tasks }) => tasks.get(task).externalCalls.describe(),
  'outside/call': ({ call, task, ...rest }, { tasks }, connection) => {
    const open = callsByConnection.get(connection) ?? new Map<string, AbortController>();
    if (open.has(call)) throw new Failure('usage', `The call id ${call} is in use.`);
    const { externalCalls } = tasks.get(task);
    const abort = new AbortController();
    callsByConnection.set(connection, open.set(call, abort));
    const ending = externalCalls.call(rest, abort.signal, (action, message) =>
      connection.notify('outside/progress', { call, action, message }),
    );
    const leave = (): void => abort.abort(new Failure('stopped', 'the agent that made this call went away'));
    return whileAbortable(connection.signal, leave, ending).finally(() => open.delete(call));
  },
  'outside/cancel': ({ call }, _services, connection) =>
    callsByConnection
      .get(connection)
      ?.get(call)
      ?.abort(new Failure('stopped', 'the agent that made this call cancelled it')),
};
