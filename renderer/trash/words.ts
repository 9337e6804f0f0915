import { TRASH_DAYS } from '../../electron/protocol/trash.ts';

/** How long the trash keeps things, as every dialog promises it. */
export const KEPT = `for ${TRASH_DAYS} days, as far as the storage quota allows`;
