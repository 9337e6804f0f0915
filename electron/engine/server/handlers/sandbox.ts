import { Failure } from '../../../protocol/failure.ts';
import { USE_WINDOWS_FALLBACKS } from '../../base/windows.ts';
import { getHostPackageSettings } from '../../network/settings/package-sources.ts';
import { addToolchain, readToolchains, removeToolchain } from '../../sandbox/fence/toolchains.ts';
import { runSetupAction } from '../../sandbox/qemu/windows-setup.ts';
import {
  listAcceleratorChoices,
  parseStoredAccelerator,
  readAcceleratorVariable,
  saveAccelerator,
} from '../../sandbox/vm/accelerator-setting.ts';
import { MAX_SANDBOX_SIZE, readSandboxSize, saveSandboxSize } from '../../sandbox/vm/size.ts';
import { findSandboxSelector } from './containers.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const sandboxHandlers: Handlers<
  MethodsOf<'sandbox' | 'isolation'>,
  'db' | 'gate' | 'tasks' | 'vmBackend' | 'isolations' | 'vmPreparation'
> = {
  'sandbox/size': ({ size }, { db, vmBackend }) => {
    if (size) saveSandboxSize(db, size);
    return { size: readSandboxSize(db), most: MAX_SANDBOX_SIZE, atOnce: vmBackend.capacity };
  },
  'sandbox/accelerator': ({ choose }, { db }) => {
    if (choose !== undefined) saveAccelerator(db, choose);
    const variable = readAcceleratorVariable();
    const accelerator = variable ?? parseStoredAccelerator(db.getSetting('accelerator'));
    return { accelerator, choices: listAcceleratorChoices(), fromVariable: variable !== null };
  },
  'sandbox/setUp': ({ action }) => {
    if (!USE_WINDOWS_FALLBACKS) throw new Failure('usage', 'Only Windows has these steps. Run "guesthouse setup".');
    return runSetupAction(action);
  },
  'sandbox/prepare': async (_params, { vmBackend, vmPreparation }) => {
    const show = (step: string | null): void => {
      vmPreparation.step = step;
    };
    await vmBackend.prepare(show, getHostPackageSettings()).finally(() => show(null));
  },
  'sandbox/progress': (_params, { vmPreparation }) => vmPreparation,

  'isolation/list': async (selector, { db, tasks, isolations }) =>
    (await isolations.diagnose(false, 'none', await findSandboxSelector({ db, tasks }, selector))).isolation,
  'isolation/test': async ({ isolation, ...selector }, { db, tasks, isolations }) =>
    isolations.runSelfTest(isolation, await findSandboxSelector({ db, tasks }, selector)),
  'isolation/toolchains': async ({ add, remove }, { db, gate, isolations }, { caller }) => {
    const audit = (change: string, path: string): void => {
      const detail = { change, toolchain: path };
      gate.audit.append({ task: null, action: null, event: 'isolation', actor: caller.client, tool: null, detail });
    };
    if (add !== undefined) audit('added', await addToolchain(db, add, isolations.appFolders));
    if (remove !== undefined) audit('removed', removeToolchain(db, remove));
    return readToolchains(db);
  },
};
