import type { deskMethods } from '../../../protocol/desk.ts';
import { hostSettings } from '../../network/sources.ts';
import {
  acceleratorChoices,
  acceleratorSetting,
  acceleratorVariable,
  saveAccelerator,
} from '../../sandbox/acceleration.ts';
import { LARGEST_SIZE, saveSize, sizeIn } from '../../sandbox/size.ts';
import { readViews, saveViews } from '../../store/tables/views.ts';
import { findPaths } from '../../tasks/registry/mentions.ts';
import { archive, rename, search } from '../../tasks/registry/search.ts';
import { disksOf } from '../../tasks/registry/cleanup.ts';
import { serveBrowser } from '../transports/browser.ts';
import type { Handlers } from './handler.ts';
import { maintenanceHandlers } from './maintenance.ts';

export const settingsHandlers: Handlers<typeof deskMethods> = {
  ...maintenanceHandlers,

  'task/rename': ({ task, title }, { db, tasks }) => {
    rename(db, tasks.get(task), title);
    return tasks.get(task).view();
  },
  'task/archive': ({ task, archived }, { db, tasks }) => {
    archive(db, tasks.get(task), archived);
    return tasks.get(task).view();
  },
  'task/search': ({ text }, { db }) => search(db, text),
  'folder/find': (params, { tasks, finder }) => findPaths(tasks, finder, params),

  'view/read': (_params, { db }) => readViews(db),
  'view/save': ({ entries }, { db }) => saveViews(db, entries),

  'sandbox/size': ({ size }, { db, vmBackend: backend }) => {
    if (size) saveSize(db, size);
    return { size: sizeIn(db), most: LARGEST_SIZE, atOnce: backend.capacity };
  },
  'sandbox/accelerator': ({ choose }, { db }) => {
    if (choose !== undefined) saveAccelerator(db, choose);
    const variable = acceleratorVariable();
    const accelerator = variable ?? acceleratorSetting(db.setting('accelerator'));
    return { accelerator, choices: acceleratorChoices(), fromVariable: variable !== null };
  },
  'sandbox/prepare': async (_params, engine) => {
    const show = (step: string | null): void => {
      engine.preparing = step;
    };
    await engine.vmBackend.prepare(show, hostSettings()).finally(() => show(null));
  },
  'sandbox/progress': (_params, { preparing }) => ({ step: preparing }),
  'storage/disks': ({ prune }, engine) => disksOf(engine, engine.tasks, prune ?? false),

  'browser/open': ({ port = 0, launch = false }, _engine, connection) => serveBrowser(connection, port, launch),
};
