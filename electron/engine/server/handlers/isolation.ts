import type { isolationMethods } from '../../../protocol/isolation.ts';
import { addToolchain, removeToolchain, toolchainsIn } from '../../sandbox/fence/toolchains.ts';
import { isolate } from '../../tasks/operations/isolate.ts';
import type { Handlers } from './handler.ts';

export const isolationHandlers: Handlers<typeof isolationMethods> = {
  'isolation/list': async (_params, { isolations }) => (await isolations.diagnose(false, 'none')).isolation,
  'isolation/test': ({ isolation }, { isolations }) => isolations.test(isolation),
  'task/isolate': async ({ task: id, isolation, yes }, engine, { caller }) => {
    engine.tasks.preparations.checkOrdinary(id);
    const task = engine.tasks.get(id);
    await isolate(engine, task, isolation, yes ?? false, caller.client);
    return task.view();
  },
  'isolation/toolchains': async ({ add, remove }, { db, gate, isolations }, { caller }) => {
    const audit = (change: string, path: string): void => {
      const detail = { change, toolchain: path };
      gate.audit.append({ task: null, action: null, event: 'isolation', actor: caller.client, tool: null, detail });
    };
    if (add !== undefined) audit('added', await addToolchain(db, add, isolations.ownFolders));
    if (remove !== undefined) audit('removed', removeToolchain(db, remove));
    return toolchainsIn(db);
  },
};
