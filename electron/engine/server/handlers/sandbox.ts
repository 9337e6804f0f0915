import { hostSettings } from '../../network/sources.ts';
import {
  acceleratorChoices,
  acceleratorSetting,
  acceleratorVariable,
  saveAccelerator,
} from '../../sandbox/acceleration.ts';
import { addToolchain, removeToolchain, toolchainsIn } from '../../sandbox/fence/toolchains.ts';
import { LARGEST_SIZE, saveSize, sizeIn } from '../../sandbox/size.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const sandboxHandlers: Handlers<
  MethodsOf<'sandbox' | 'isolation'>,
  'db' | 'gate' | 'vmBackend' | 'isolations' | 'vmPreparation'
> = {
  'sandbox/size': ({ size }, { db, vmBackend }) => {
    if (size) saveSize(db, size);
    return { size: sizeIn(db), most: LARGEST_SIZE, atOnce: vmBackend.capacity };
  },
  'sandbox/accelerator': ({ choose }, { db }) => {
    if (choose !== undefined) saveAccelerator(db, choose);
    const variable = acceleratorVariable();
    const accelerator = variable ?? acceleratorSetting(db.setting('accelerator'));
    return { accelerator, choices: acceleratorChoices(), fromVariable: variable !== null };
  },
  'sandbox/prepare': async (_params, { vmBackend, vmPreparation }) => {
    const show = (step: string | null): void => {
      vmPreparation.step = step;
    };
    await vmBackend.prepare(show, hostSettings()).finally(() => show(null));
  },
  'sandbox/progress': (_params, { vmPreparation }) => vmPreparation,

  'isolation/list': async (_params, { isolations }) => (await isolations.diagnose(false, 'none')).isolation,
  'isolation/test': ({ isolation }, { isolations }) => isolations.test(isolation),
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
