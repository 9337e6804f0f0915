import type { FailureCode } from '../../electron/protocol/failure.ts';
import type { Task } from '../../electron/protocol/task.ts';

/** A place in the window where the cause of a failure can be mended. */
export type Remedy = 'model' | 'folders' | 'repair' | 'isolation' | 'sandbox' | 'storage';

const CODES: Record<Remedy, FailureCode[]> = {
  model: [
    'model_not_chosen',
    'model_not_configured',
    'model_key_rejected',
    'model_unreachable',
    'model_not_found',
    'model_failed',
    'model_no_credit',
    'context_too_small',
    'reply_too_large',
    'memory_too_small',
    'price_unknown',
  ],
  folders: ['folder_missing', 'folder_refused', 'folder_too_large'],
  repair: ['vm_disk_damaged', 'container_failed'],
  isolation: ['isolation_unavailable', 'container_unavailable'],
  sandbox: ['qemu_missing', 'vfkit_missing', 'image_unavailable', 'vm_boot_failed', 'vm_boot_timeout'],
  storage: ['disk_full'],
};

/** Returns nothing where Retry is the only step that the window has to offer. */
export function findRemedy({ error }: Pick<Task, 'error'>): Remedy | undefined {
  return (Object.keys(CODES) as Remedy[]).find((remedy) => CODES[remedy].some((code) => code === error?.code));
}
