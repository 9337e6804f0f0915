import { listPictures } from '../../store/tables/pictures.ts';
import type { Handlers, MethodsOf } from './handler.ts';

export const fileHandlers: Handlers<MethodsOf<'file' | 'picture'>, 'db' | 'tasks'> = {
  'file/create': async ({ task, name, size }, { tasks }) => ({
    id: await tasks.get(task).files.create(name, size),
  }),
  'file/write': ({ task, id, data }, { tasks }) => tasks.get(task).files.write(id, Buffer.from(data, 'base64')),
  'file/list': ({ task }, { tasks }) => tasks.get(task).files.list(),
  'file/read': ({ task, id, offset }, { tasks }) => tasks.get(task).files.read(id, offset),
  'file/saved': ({ task, id }, { tasks }) => tasks.get(task).files.markSaved(id),
  'picture/list': ({ owner }, { db }) =>
    listPictures(db, owner).map(
      ({ mediaType, bytes }) => `data:${mediaType};base64,${Buffer.from(bytes).toString('base64')}`,
    ),
};
