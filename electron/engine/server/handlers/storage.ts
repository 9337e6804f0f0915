import type { trashMethods } from '../../../protocol/trash.ts';
import { dismissWarning, readWarning } from '../../store/warning.ts';
import type { Handlers } from './handler.ts';

export const storageHandlers: Handlers<Pick<typeof trashMethods, 'storage/warning'>> = {
  'storage/warning': ({ dismiss }, { db }) => {
    if (dismiss) dismissWarning(db);
    return { warning: readWarning(db) };
  },
};
