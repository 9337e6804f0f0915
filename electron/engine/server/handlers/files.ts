import type { handoverMethods } from '../../../protocol/handover.ts';
import { picturesOf } from '../../store/tables/pictures.ts';
import type { Handlers } from './handler.ts';

export const fileHandlers: Handlers<typeof handoverMethods> = {
  'file/create': async ({ task, name, size }, { tasks }) => ({
    id: await tasks.get(task).handovers.create(name, size),
  }),
  'file/write': ({ task, id, data }, { tasks }) => tasks.get(task).handovers.write(id, Buffer.from(data, 'base64')),
  'file/list': ({ task }, { tasks }) => tasks.get(task).handovers.list(),
  'file/read': ({ task, id, offset }, { tasks }) => tasks.get(task).handovers.read(id, offset),
  'file/saved': ({ task, id }, { tasks }) => tasks.get(task).handovers.markSaved(id),
  'picture/list': ({ owner }, { db }) =>
    picturesOf(db, owner).map(
      ({ mediaType, bytes }) => `data:${mediaType};base64,${Buffer.from(bytes).toString('base64')}`,
    ),
};
