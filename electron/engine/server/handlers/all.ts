import { Failure } from '../../../protocol/failure.ts';
import type { Action } from '../../../protocol/gate.ts';
import type { methods } from '../../../protocol/methods.ts';
import { DEFAULT_MODE } from '../../../protocol/modes.ts';
import { PROTOCOL_VERSION } from '../../../protocol/version.ts';
import { checkpointsOf } from '../../folders/checkpoints.ts';
import { toPublic } from '../../gate/actions.ts';
import { placeOf } from '../../gate/gate.ts';
import { explainCommand } from '../../gate/verdict/verdict.ts';
import { HOME } from '../../sandbox/sandbox.ts';
import type { Engine } from '../engine.ts';
import { settingsHandlers } from './settings.ts';
import { runDoctor } from './doctor.ts';
import { folderHandlers } from './folders.ts';
import type { Handlers } from './handler.ts';
import { fileHandlers } from './files.ts';
import { isolationHandlers } from './isolation.ts';
import { localHandlers } from './local.ts';
import { mcpHandlers } from './mcp.ts';
import { modelHandlers } from './models.ts';
import { networkHandlers } from './network.ts';
import { checkRuleScope, permissionHandlers } from './permissions.ts';
import { processHandlers } from './processes.ts';
import { reviewHandlers } from './changes.ts';
import { storageHandlers } from './storage.ts';
import { taskHandlers } from './tasks.ts';
import { trashHandlers } from './trash.ts';

function approvals({ gate }: Engine, task?: string): Action[] {
  return gate.actions
    .open(task)
    .filter(({ state }) => state === 'pending')
    .map(toPublic);
}

export const handlers: Handlers<typeof methods> = {
  ...settingsHandlers,
  ...folderHandlers,
  ...fileHandlers,
  ...isolationHandlers,
  ...mcpHandlers,
  ...localHandlers,
  ...modelHandlers,
  ...networkHandlers,
  ...permissionHandlers,
  ...processHandlers,
  ...reviewHandlers,
  ...storageHandlers,
  ...taskHandlers,
  ...trashHandlers,

  'client/hello': ({ protocol, client, variables }, _engine, connection) => {
    if (protocol !== PROTOCOL_VERSION) {
      throw new Failure(
        'engine_outdated',
        'The engine that is running is of another version. End it with "guesthouse engine stop", then try again.',
      );
    }
    connection.caller = { client, variables };
  },
  'state/subscribe': (_params, engine, connection) => {
    connection.subscribe();
    return { seq: engine.seq, tasks: engine.tasks.all().map((task) => task.view()), approvals: approvals(engine) };
  },

  'action/read': ({ id }, { gate }) => toPublic(gate.actions.get(id)),
  'approval/list': ({ task }, engine) => approvals(engine, task && engine.tasks.get(task).id),
  'approval/decide': (params, engine, { caller }) => {
    checkRuleScope(engine, params);
    return engine.tasks.decide(params, caller);
  },

  'changes/list': ({ task, refresh }, { tasks }) => tasks.get(task).reviewer.list(refresh ?? false),
  'changes/diff': ({ task, names }, { tasks }) => tasks.get(task).reviewer.diff(names),
  'changes/apply': (params, { tasks }, { caller }) => tasks.get(params.task).reviewer.apply(params, caller.client),
  'changes/discard': (params, { tasks }) => tasks.get(params.task).reviewer.discard(params),
  'changes/resolve': (params, { tasks }) => tasks.get(params.task).reviewer.resolve(params),
  'changes/history': ({ task }, { tasks }) => tasks.get(task).applies.history(),
  'changes/undo': ({ task, number }, { tasks }, { caller }) => tasks.get(task).reviewer.undo(number, caller.client),
  'changes/pull': ({ task, name }, { tasks }) => tasks.get(task).reviewer.pull(name),
  'changes/rename': ({ task, name, to }, { tasks }) => tasks.get(task).reviewer.rename(name, to),
  'changes/read': ({ task, name, offset }, { tasks }) => tasks.get(task).reviewer.read(name, offset),
  'changes/branch': (params, { tasks }, { caller }) => tasks.get(params.task).reviewer.branch(params, caller.client),
  'branch/targets': ({ task, folder }, { tasks }) => tasks.get(task).branches.targets(folder),
  'branch/push': (params, { tasks }, { caller }) => tasks.get(params.task).branches.push(params, caller.client),
  'checkpoint/list': ({ task }, { db, tasks }) =>
    checkpointsOf(db, tasks.get(task).id).map(({ parent, holder, trash, ...checkpoint }) => checkpoint),
  'checkpoint/rewind': ({ task, number }, { tasks }) => tasks.get(task).rewind(number),
  'storage/clean': async ({ quota }, { db, folders, tasks }) => {
    if (quota !== undefined) db.saveSetting('quota', String(quota));
    await tasks.trash.tidy();
    return folders.clean();
  },

  'rule/list': (_params, { gate }) => gate.rules.list(),
  'rule/add': ({ task, ...rule }, { gate }, { caller }) =>
    gate.addRule({ ...rule, task, origin: `Added ${placeOf(caller.client)}` }, caller.client),
  'rule/explain': ({ command, task, mode }, { gate }) => {
    const known = task
      ? gate.policy(task)
      : { mode: DEFAULT_MODE, rules: gate.rules.inForce(null), roots: [], cwd: HOME };
    const policy = { ...known, mode: mode ?? known.mode };
    return { ...explainCommand(command, policy), mode: policy.mode };
  },
  'audit/list': (filter, { gate }) => gate.audit.list(filter),
  'network/list': ({ task }, { tasks }) => tasks.get(task).egress.log(),
  'audit/verify': (_params, { gate }) => gate.audit.verify(),

  'doctor/run': runDoctor,
  'engine/status': (_params, { tasks }) => ({
    pid: process.pid,
    vms: tasks
      .all()
      .concat(tasks.drafts.task ?? [])
      .flatMap(({ id, machine: { pid } }) => (pid === null ? [] : [{ task: id, pid }])),
  }),
  'engine/stop': (_params, { leave }) => void setImmediate(leave),
};
