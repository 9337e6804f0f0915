import { TRASH_DAYS } from '../../electron/protocol/trash.ts';

/** The phrase with which every dialog promises how long the trash keeps things. */
export const TRASH_RETENTION = `for ${TRASH_DAYS} days, as far as the storage quota allows`;
